"""The arguments and options that several commands share."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from gaic_lab.errors import InputError

if TYPE_CHECKING:
    from gaic_lab.lab.submit import Method
    from gaic_lab.store.workspace import Workspace


def _study_names(incomplete: str) -> list[str]:
    from gaic_lab.lab.browse import studies

    return [study.name for study in studies(workspace()) if study.name.startswith(incomplete)]


StudyName = Annotated[str, Argument(metavar="STUDY", help="The study's name.", autocompletion=_study_names)]
AnyStudy = Annotated[
    str | None, Argument(metavar="[STUDY]", help="By default, the one that ran last.", autocompletion=_study_names)
]
TrialName = Annotated[str | None, Option("--trial", metavar="N", help="By default, the best.")]
TrialNumber = Annotated[str, Argument(metavar="N", help="The trial.")]
Members = Annotated[
    list[str] | None, Option("--trial", metavar="N", help="By default, the best. Repeat to name a blend's members.")
]
AsBlend = Annotated[bool, Option("--blend", help="Blend trials.")]
BlendMethod = Annotated[
    Literal["hill", "mean", "rank", "stack", "best"] | None,
    Option(help="How to blend; by default, hill. A run takes best: the better of hill and stack."),
]
Changes = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Repeat for several.")]
Json = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]
Csv = Annotated[bool, Option("--csv", help="Print CSV and nothing else.")]
Force = Annotated[bool, Option("--force", help="Overwrite a file that gaic-lab did not write.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
Encoding = Annotated[str | None, Option(help="If not UTF-8 or UTF-16: gb18030, cp1252 …")]
TestHeader = Annotated[bool | None, Option(help="Whether the test file's first row names the columns.")]
Across = Annotated[bool, Option("--across", help="Take in every study that has the same data and folds.")]

Command = Callable[..., None]
OptionTable = dict[str, tuple[Any, Any, Any]]
"""Options by name, each with its type, its default and its `Option`."""

_RUNNING: OptionTable = {
    "workers": (int | None, None, Option(help="Jobs side by side. By default, one a GPU or core.")),
    "threads": (int | None, None, Option(help="For each worker. By default, they share the cores out.")),
    "device": (str, "auto", Option(help="auto, cpu, cuda, or GPUs by number: cuda:0,1.")),
    "cuda_graphs": (bool | None, None, Option(help="Replay steps as CUDA graphs. By default, a check decides.")),
    "checkpoint_seconds": (float, 120, Option(min=0, help="How often a long job saves its place.")),
    "scheduler": (str | None, None, Option(metavar="ADDRESS", help="Run the jobs on this Dask cluster.")),
    "tls_ca_file": (Path | None, None, Option(help="The cluster's CA certificate.")),
    "tls_cert": (Path | None, None, Option(help="This client's certificate.")),
    "tls_key": (Path | None, None, Option(help="This client's private key.")),
}


def with_options(
    table: OptionTable, gather: Callable[[dict[str, Any], dict[str, Any]], Any], command: Command
) -> Command:
    """Add a table's options to a command. Its first parameter gets what `gather` makes of them and the others."""

    @wraps(command)
    def gathering(**given: Any) -> None:
        command(gather({name: given.pop(name) for name in table}, given), **given)

    parameters = list(inspect.signature(command).parameters.values())[1:] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])
        for name, (kind, default, option) in table.items()
    ]
    vars(gathering)["__signature__"] = inspect.Signature(parameters)
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathering


def trains(command: Command) -> Command:
    """Give a command the options that say where to train. Its first parameter receives them as one `Options`."""

    def gather(running: dict[str, Any], others: dict[str, Any]) -> object:
        from gaic_lab.cli.progress import reporter
        from gaic_lab.execution.options import Options

        return Options(**running, reporter=reporter(to_stderr=bool(others.get("as_json") or others.get("as_csv"))))

    return with_options(_RUNNING, gather, command)


def trial_names(given: list[str] | None) -> list[str]:
    """The trials of `--trial`, which may be repeated or hold commas."""
    return [name.strip() for one in given or [] for name in one.split(",")]


def trial_or_blend(given: list[str] | None, blend: bool, method: Method | None) -> tuple[list[str], Method | None]:
    """What `--trial`, `--blend` and `--method` ask for: the trials, and the way to blend them, if any."""
    names, method = trial_names(given), method or ("hill" if blend else None)
    if len(names) == 1 if method else len(names) > 1:
        raise InputError("give one --trial, or --blend with none or with several")
    return names, method


def workspace() -> Workspace:
    """The workspace in the current folder. Its imports wait until now, so that `--help` is quick."""
    from gaic_lab.store.workspace import Workspace

    return Workspace(is_command=True)
