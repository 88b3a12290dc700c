"""How a file is read, for `data inspect`."""

from pathlib import Path
from typing import Any

import numpy as np

from gaic_lab.data.header import Hints
from gaic_lab.data.labelled import parse_labels, task_of
from gaic_lab.data.sides import PairReader
from gaic_lab.hashing import digest
from gaic_lab.runtime.vocabulary import split_tokens
from gaic_lab.spec.settings import FileSettings
from gaic_lab.tasks.choice import Wanted

_QUANTILES = {"median": 0.5, "p99": 0.99, "max": 1.0}


def summarise(path: Path, settings: FileSettings, folder: Path) -> dict[str, Any]:
    """Facts about the file. The name of a table of texts starts from `folder`."""
    wanted = Wanted(settings.task, None, settings.positive, settings.missing)
    pairs = PairReader(settings, folder).read(path, None, Hints(is_graded=wanted.is_graded))
    task, labels, has_label = task_of([pairs], wanted), None, np.zeros(len(pairs), dtype=bool)
    if task:
        values = parse_labels(task, pairs, wanted)
        labels = task.as_labels(values[has_label := ~np.isnan(values)])
    else:
        pairs.check_ids()

    ids = settings.tokens == "ids" if settings.tokens else pairs.holds_ids
    sizes = np.array([[len(split_tokens(sentence, ids)) for sentence in side] for side in (pairs.a, pairs.b)])
    lengths = sizes.sum(axis=0) + 3  # With [CLS] and two [SEP].
    quantiles = {name: int(np.quantile(lengths, q, method="higher")) for name, q in _QUANTILES.items()}
    facts: dict[str, Any] = dict.fromkeys(("task", "labels", "classes", "positives"))
    places = [has_label] if task and not has_label.all() else []
    if task and labels is not None:
        facts |= {"task": task.name, "labels": task.describe(labels), **task.count(labels)}
    columns, ignored = dict(pairs.columns), pairs.ignored
    if not task and "label" in columns:
        ignored.append(str(columns.pop("label")))
    return {
        "rows": len(pairs),
        "rows_without_label": int((~has_label).sum()),
        **facts,
        "form": pairs.kind,
        "encoding": pairs.encoding,
        "header": bool(pairs.header),
        "columns": columns,
        "ignored_columns": ignored,
        "tokens": "ids" if ids else "text",
        "lengths": {"mean": round(float(lengths.mean()), 1), **quantiles},
        "rows_with_an_empty_side": int((sizes == 0).any(axis=0).sum()),
        "skipped_lines": list(pairs.skipped),
        "first_pair": [pairs.a[0], pairs.b[0]],
        "fingerprint": digest(pairs.a, pairs.b, labels, *places),
    }
