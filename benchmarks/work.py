"""The pieces of work that we and the peers are timed on."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from gaic_lab.data.pairs import read_pairs
from gaic_lab.data.texts import Texts
from gaic_lab.model.corpora import build_corpus
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.spec.settings import Precision, Tokenising

ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(2**31), "MALLOC_MMAP_THRESHOLD_": str(2**30)}
"""The settings that our workers give glibc's allocator. The peers get them too."""

Kind = Literal["finetune", "mlm", "fgm", "vat", "predict"]
_PECULIAR: dict[str, dict[str, Any]] = {
    "deberta-v2": {
        "relative_attention": True,
        "pos_att_type": ["p2c", "c2p"],
        "position_buckets": 256,
        "share_att_key": True,
        "position_biased_input": False,
        "max_position_embeddings": 512,
        "pooler_hidden_size": 768,
    },
    "modernbert": {"intermediate_size": 1152, **{f"{n}_token_id": 0 for n in ("pad", "eos", "bos", "cls", "sep")}},
}
"""How the base checkpoints of DeBERTa-v3 and ModernBERT differ from BERT's."""


@dataclass(frozen=True)
class Work:
    kind: Kind
    layers: int
    hidden: int
    steps: int
    batch: int = 64
    architecture: str = "bert"
    """`nezha`, or a `model_type` of transformers."""

    @property
    def heads(self) -> int:
        return 12 if self.hidden == 768 else 4

    def configuration(self, corpus: Corpus) -> dict[str, Any]:
        """The model in transformers' terms."""
        sizes = {"num_hidden_layers": self.layers, "hidden_size": self.hidden, "num_attention_heads": self.heads}
        tables = {"vocab_size": corpus.vocabulary.size, "max_position_embeddings": corpus.max_length + 2}
        usual = {"model_type": self.architecture, "intermediate_size": 4 * self.hidden}
        return usual | sizes | tables | _PECULIAR.get(self.architecture, {})


@dataclass(frozen=True)
class Setup:
    data: Path
    device: str
    precision: Precision

    def steps(self, work: Work) -> int:
        """A GPU needs more of them to warm up and to be timed."""
        return work.steps if self.device == "cpu" else max(work.steps, 60)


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
    "finetune-mpnet-base": Work("finetune", 12, 768, 3, architecture="mpnet"),
    "finetune-albert-base": Work("finetune", 12, 768, 3, architecture="albert"),
    "finetune-deberta-base": Work("finetune", 12, 768, 3, architecture="deberta-v2"),
    "finetune-modernbert-base": Work("finetune", 22, 768, 3, architecture="modernbert"),
}


@cache
def load_corpus(path: Path) -> Corpus:
    """Every token has a row of its own, and no pair is cut short."""
    return build_corpus(Texts.gather([read_pairs(path)], None), Tokenising(min_count=1, max_length=128), None)
