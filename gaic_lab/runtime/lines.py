"""The program `predict.py`: a line in, a line out."""

import argparse
import sys
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import cast

from .errors import InputError
from .predictor import Pair, Predictor

_BLOCK_BYTES = 2**17
_HELP = """Reads lines of two texts with a tab between them, in UTF-8, and answers each with one line at once.
A line that cannot be answered gets `error: REASON`, and the exit status is then 2."""


def main(folder: Path) -> int:
    """Answer the lines of standard input, or of a file, and return the exit status."""
    parser = argparse.ArgumentParser(description=_HELP)
    parser.add_argument("file", nargs="?", type=Path, help="by default, standard input")
    parser.add_argument("--probabilities", action="store_true", help="answer with these, where labels are the default")
    parser.add_argument("--threads", type=int, help="by default, one for each core")
    given, read, refused = parser.parse_args(), 0, 0
    try:
        predictor = Predictor(folder, threads=given.threads)
        with given.file.open("rb") if given.file else sys.stdin.buffer as source:
            for lines in _arrivals(cast(BufferedIOBase, source)):
                refused += _answer(predictor, lines, read + 1, given.probabilities)
                read += len(lines)
    except (InputError, OSError) as error:
        print(f"predict.py: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 1
    return 2 if refused else 0


def _arrivals(source: BufferedIOBase) -> Iterator[list[bytes]]:
    """The lines that have arrived, without waiting for more: one from a caller who waits, and many from a file."""
    begun = b""
    while block := source.read1(_BLOCK_BYTES):
        *lines, begun = (begun + block).split(b"\n")
        if lines:
            yield lines
    if begun:
        yield [begun]


def _pair(predictor: Predictor, line: bytes) -> Pair:
    try:
        texts = line.decode("utf-8-sig").split("\t")
    except UnicodeDecodeError:
        texts = []
    if not texts or b"\0" in line:
        raise InputError("not text in UTF-8")
    if len(texts) != 2:
        raise InputError(f"expected two texts with a tab between them, but found {len(texts) - 1} tab(s)")
    return predictor.clean(texts)


def _answer(predictor: Predictor, lines: list[bytes], first: int, probabilities: bool) -> int:
    """Write a line for each of these, whose numbers start at `first`. Returns how many were refused."""
    replies: dict[int, str] = {}
    pairs: dict[int, Pair] = {}
    for number, line in enumerate(lines, first):
        try:
            pairs[number] = _pair(predictor, line)
        except InputError as error:
            replies[number] = f"error: {error}"
            print(f"predict.py: line {number}: {error}", file=sys.stderr)
    if pairs:
        scored = predictor.score(list(pairs.values()))
        answers = scored.predictions.tolist() if probabilities else predictor.answers(scored.predictions)
        for number, answer, is_cut in zip(pairs, answers, scored.is_cut, strict=True):
            replies[number] = "\t".join(map(str, answer if isinstance(answer, list) else [answer]))
            if is_cut:
                print(f"predict.py: line {number}: cut to {predictor.manifest.max_length} tokens", file=sys.stderr)
    sys.stdout.buffer.write("".join(f"{replies[number]}\n" for number in sorted(replies)).encode())
    sys.stdout.buffer.flush()
    return len(lines) - len(pairs)
