"""DataFrames as files, so that whatever reads a file can take one."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gaic_lab.errors import InputError
from gaic_lab.files import written_whole
from gaic_lab.hashing import digest

Source = Path | str | pd.DataFrame
"""A file's path, or its table."""

_ANSWERS = ("sample_submission", "oof", "predictions")
"""The roles that are saved as CSV: a submission takes its sample's form."""


def as_file(source: Source, role: str, root: Path, folder: Path) -> Path:
    """The path, taken from `root`. A DataFrame is first saved in `folder`, named for its role and its contents."""
    if isinstance(source, Path | str):
        return root / source
    if not isinstance(source, pd.DataFrame):
        raise InputError(f"{role} should be a path or a DataFrame, not {type(source).__name__}")
    try:
        content = _contents(source, as_csv=role in _ANSWERS)
    except (ValueError, TypeError, NotImplementedError, OverflowError) as error:
        raise InputError(f"the DataFrame given as {role} cannot be saved as a table: {error}") from None
    suffix = ".csv" if role in _ANSWERS else ".parquet"
    path = folder / f"{role}-{digest(content)[:8]}{suffix}"
    if not path.exists():
        with written_whole(path) as scratch:
            scratch.write_bytes(content)
    return path


def _contents(frame: pd.DataFrame, *, as_csv: bool) -> bytes:
    def cell(value: Any) -> Any:  # Parquet takes no column that mixes numbers with texts.
        return value if isinstance(value, str | list | tuple | dict | np.ndarray) else str(value)

    ids = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(ids) if ids else frame).rename(columns=str)
    if as_csv:
        return frame.to_csv(index=False, lineterminator="\n").encode()
    mixed = {name: cells.map(cell, na_action="ignore") for name, cells in frame.items() if cells.dtype == object}
    frame.assign(**{str(name): cells for name, cells in mixed.items()}).to_parquet(content := io.BytesIO(), index=False)
    return content.getvalue()
