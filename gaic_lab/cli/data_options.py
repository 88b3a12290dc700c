"""The options that stand for a study file's `data` settings."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from typer import Option

from gaic_lab.cli.parameters import Command, OptionTable, with_options
from gaic_lab.errors import InputError

_ROLES = ("a", "b", "label", "id", "group", "weight")


def _option(kind: Any, help: str, metavar: str | None = None) -> tuple[Any, None, Any]:
    return kind | None, None, Option(help=help, metavar=metavar)


_READING: OptionTable = {
    "columns": _option(str, "Names, or numbers from 1.", "A,B[,LABEL[,ID]]"),
    "label": _option(str, "The column of the labels.", "COLUMN"),
    "id": _option(str, "The column of the test rows' ids.", "COLUMN"),
    "group": _option(str, "Rows with the same value here stay in one fold.", "COLUMN"),
    "weight": _option(str, "The column of the rows' weights in the loss.", "COLUMN"),
    "fold_column": _option(str, "The column of your own folds.", "COLUMN"),
    "header": _option(bool, "Whether the first row names the columns."),
    "encoding": _option(str, "If not UTF-8 or UTF-16: gb18030, cp1252 …"),
    "lookup": _option(list[Path], "The table of texts, where the pairs hold keys into one."),
    "lookup_key": _option(str, "That table's column of keys.", "COLUMN"),
    "lookup_text": _option(str, "That table's column of texts.", "COLUMN"),
    "task": _option(Literal["binary", "multiclass", "regression"], "By default, inferred from the labels."),
    "positive": _option(str, "Which of two labels is the match.", "LABEL"),
    "missing": _option(list[str], "A label that says that a row has none; repeat for several.", "LABEL"),
    "tokens": _option(Literal["ids", "text"], "Whether the texts are anonymous tokens. By default, inferred."),
}
_STUDY: OptionTable = {
    "test": _option(Path, "The file to predict."),
    "sample_submission": _option(Path, "The contest's example submission."),
    "valid": _option(Path, "The contest's dev file: validate on it instead of on folds."),
    "extra": _option(list[Path], "A labelled file that trains and never validates; repeat for several."),
    "unlabelled": _option(list[Path], "More pairs without labels; repeat for several."),
    **_READING,
    "test_header": _option(bool, "Whether the test file's first row names the columns."),
    "folds": _option(int, "The number of folds. By default, 5."),
    "holdout": _option(float, "Validate once, on this share of the rows."),
    "only_folds": _option(str, "Run just these folds, counted from 0.", "N[,N…]"),
    "split": _option(Literal["grouped", "stratified"], "By default, pairs that share a sentence stay in one fold."),
    "fold_seed": _option(int, "Seeds the split."),
    "max_length": _option(int, "Tokens a pair. By default, enough for 99.9 % of them."),
    "min_count": _option(int, "Rarer tokens share one embedding. By default, 2."),
}
_PREDICTING: OptionTable = {
    "columns": _option(str, "The two texts' names, or their numbers from 1.", "A,B"),
    **{name: _STUDY[name] for name in ("id", "test_header", "encoding", "lookup", "lookup_key", "lookup_text")},
}


def reads_pairs_to_predict(command: Command) -> Command:
    """Give a command the options that say how to read a test file. Its first parameter receives them as settings."""
    return with_options(_PREDICTING, _settings, settings_as_options(_PREDICTING)(command))


def reads_a_file(command: Command) -> Command:
    """Give a command the options that say how to read a file. Its first parameter receives them as settings."""
    return with_options(_READING, _settings, settings_as_options()(command))


def reads_a_study(command: Command) -> Command:
    """Give a command an option for each `data` setting but `train`. Its first parameter receives them as settings."""
    return with_options(_STUDY, _settings, settings_as_options()(command))


def _settings(options: dict[str, Any], _: object) -> dict[str, Any]:
    def column(text: str) -> str | int:
        return int(text) if (text := text.strip()).isdecimal() else text

    given = {name: value for name, value in options.items() if value not in (None, [], "")}
    listed = given.pop("columns").split(",") if "columns" in given else []
    if len(listed) > len(_ROLES):
        raise InputError(f"--columns takes at most {len(_ROLES)}: {', '.join(_ROLES)}")
    columns = dict(zip(_ROLES, listed, strict=False)) | {role: given.pop(role) for role in _ROLES if role in given}
    parts = {part: column(given.pop(f"lookup_{part}")) for part in ("key", "text") if f"lookup_{part}" in given}
    if len(given.get("lookup", ())) > 1:
        raise InputError("--lookup takes one table; join the two, with keys that tell them apart")
    if parts and "lookup" not in given:
        raise InputError("--lookup-key and --lookup-text go with --lookup")
    return given | {
        "columns": {role: column(name) for role, name in columns.items()} or None,
        "lookup": given.get("lookup") and {"file": str(given["lookup"][0]), **parts},
        "fold_column": given.get("fold_column") and column(given["fold_column"]),
        "only_folds": given.get("only_folds") and list(map(column, given["only_folds"].split(","))),
    }


@contextmanager
def settings_as_options(names: Collection[str] = (*_STUDY, "metric")) -> Iterator[None]:
    """Have a refusal name these options, where it would name the settings of a study file."""

    def option(found: re.Match[str]) -> str:
        name = re.sub(r"columns\.[ab]$", "columns", found["name"]).removeprefix("columns.").replace(".", "_")
        if name not in names:
            return found[0]
        flag = name.replace("_", "-")
        if found["truth"]:
            return f"give --{flag}" + (f" or --no-{flag}" if "false" in found["truth"] else "")
        return f"{found['set'] or ''}--{flag}"

    try:
        yield
    except InputError as error:
        # A file may be called data.valid too. Its name is in a path, or comes before a colon or a line's number.
        setting = r"(?<![^ (])(?P<set>set )?(?:data|search)\.(?P<name>\w+(?:\.\w+)?)(?![\w.]|: |, (line|row) )"
        pattern = rf"{setting}(?: and data\.columns\.b)?(?P<truth> to true(?: or false)?)?"
        raise InputError(re.sub(pattern, option, str(error))) from None
