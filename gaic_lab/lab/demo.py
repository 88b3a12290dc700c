"""The demo study."""

from pathlib import Path

from gaic_lab.data.demo import generate
from gaic_lab.files import write_text
from gaic_lab.store.workspace import Workspace

NOTICE = "This demo runs on synthetic voice-assistant queries, generated in the competition's format."

_STUDY = f"""\
# {NOTICE}
name = "demo"

[data]
train = "demo/train.tsv"
test = "demo/test.tsv"
folds = 3

[trees]

[model]
layers = 1
hidden = 64
dropout = 0.0

[pretrain]
epochs = 4
batch_size = 64
lr = 3e-3

[finetune]
epochs = 2
lr = {{ low = 2e-3, high = 6e-3, log = true }}
pooling = "difference"

[tricks.swap]
enabled = [false, true]

[tricks.transitive]
enabled = [false, true]

[tricks.fgm]
enabled = [false, true]

[tricks.vat]
enabled = [false, true]

[tricks.pseudo_labels]
enabled = [false, true]

[tricks.confident_learning]
enabled = [false, true]

[search]
trials = 8
screening = true
blend = true
"""


def write_demo(workspace: Workspace) -> Path:
    """The study file's path. Files that are there already are left as they are."""
    path, folder = workspace.studies / "demo.toml", workspace.studies / "demo"
    generate().write(folder)
    if not path.exists():
        write_text(path, _STUDY)
    return path
