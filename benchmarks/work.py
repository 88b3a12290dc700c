"""The pieces of work that we and the peers are timed on."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from gaic_lab.data.corpus import Corpus
from gaic_lab.data.pairs import read_pairs
from gaic_lab.data.texts import Texts
from gaic_lab.model.corpora import build_corpus
from gaic_lab.spec.settings import Precision, Tokenising

ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(2**31), "MALLOC_MMAP_THRESHOLD_": str(2**30)}
"""The settings that our workers give glibc's allocator. The peers get them too."""

Kind = Literal["finetune", "mlm", "fgm", "vat", "predict"]


@dataclass(frozen=True)
class Work:
    kind: Kind
    layers: int
    hidden: int
    steps: int
    batch: int = 64
    architecture: Literal["bert", "nezha"] = "bert"

    @property
    def heads(self) -> int:
        return 12 if self.hidden == 768 else 4


@dataclass(frozen=True)
class Setup:
    data: Path
    device: str
    precision: Precision

    def steps(self, work: Work) -> int:
        """A GPU needs more of them to warm up and to be timed."""
        return work.steps if self.device == "cpu" else max(work.steps, 40)


WORKS = {
    "finetune-2x128": Work("finetune", 2, 128, 60),
    "finetune-4x256": Work("finetune", 4, 256, 45),
    "finetune-base": Work("finetune", 12, 768, 3),
    "mlm-4x256": Work("mlm", 4, 256, 45),
    "mlm-base": Work("mlm", 12, 768, 3),
    "fgm-4x256": Work("fgm", 4, 256, 8),
    "vat-4x256": Work("vat", 4, 256, 8),
    "predict-4x256": Work("predict", 4, 256, 40),
    "finetune-4x256-batch256": Work("finetune", 4, 256, 4, batch=256),
    "fgm-base": Work("fgm", 12, 768, 3),
    "finetune-nezha-base": Work("finetune", 12, 768, 3, architecture="nezha"),
}


@cache
def load_corpus(path: Path) -> Corpus:
    """Every token has a row of its own, and no pair is cut short."""
    return build_corpus(Texts.gather([read_pairs(path)], None), Tokenising(min_count=1, max_length=128), None)
