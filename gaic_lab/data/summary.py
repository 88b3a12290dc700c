"""How a file was read, for `data inspect`."""

from typing import Any

import numpy as np

from gaic_lab.data.pairs import Pairs, are_ids
from gaic_lab.data.vocabulary import split_tokens

_QUANTILES = {"median": 0.5, "p99": 0.99, "max": 1.0}


def summarise(pairs: Pairs) -> dict[str, Any]:
    sentences = pairs.a + pairs.b
    ids = are_ids(sentences)
    sizes = np.fromiter((len(split_tokens(sentence, ids)) for sentence in sentences), dtype=np.int64).reshape(2, -1)
    lengths = sizes.sum(axis=0) + 3  # With [CLS] and two [SEP].
    quantiles = {name: int(np.quantile(lengths, q, method="higher")) for name, q in _QUANTILES.items()}
    return {
        "rows": len(pairs),
        "positives": None if pairs.labels is None else int(pairs.labels.sum()),
        "form": pairs.kind,
        "header": bool(pairs.header),
        "columns": pairs.columns,
        "tokens": "ids" if ids else "text",
        "lengths": {"mean": round(float(lengths.mean()), 1), **quantiles},
        "rows_with_an_empty_side": int((sizes == 0).any(axis=0).sum()),
        "skipped_lines": list(pairs.skipped),
        "first_pair": [pairs.a[0], pairs.b[0]],
        "fingerprint": pairs.fingerprint,
    }
