"""Content digests, and the random streams named by them."""

import hashlib
import json
from pathlib import Path

import numpy as np

from gaic_lab.arrays import Ints


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, Path):
        with value.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    raise TypeError(f"cannot digest a {type(value).__name__}")


def digest(*parts: object) -> str:
    """A digest of JSON values, bytes, arrays and files. A file counts by its contents, never by its path."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_plain).encode()).hexdigest()[:32]


def seed_of(*parts: object) -> int:
    return int(digest(*parts)[:15], 16)


def stream(*parts: object) -> np.random.Generator:
    """A random stream that depends on its name alone, so drawing from one never moves another."""
    return np.random.default_rng(seed_of(*parts))


def some_rows(rows: Ints, most: int, rng: np.random.Generator) -> Ints:
    """No more than so many of the rows, drawn at random and put in order."""
    return np.sort(rng.permutation(rows)[:most])
