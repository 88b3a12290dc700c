"""Commands that write a folder that predicts alone, and that predict with one."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from gaic_lab.cli.data_options import reads_pairs_to_predict
from gaic_lab.cli.output import emit, say
from gaic_lab.cli.parameters import AsBlend, BlendMethod, Json, Members, StudyName, trains, trial_or_blend, workspace

if TYPE_CHECKING:
    from gaic_lab.execution.options import Options


@trains
def ship(
    options: "Options",
    study: StudyName,
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder, or one that was shipped before.")],
    trials: Members = None,
    blend: AsBlend = False,
    method: BlendMethod = None,
    int8: Annotated[bool, Option("--int8", help="8-bit weights: smaller, and faster for a large model.")] = False,
    refit: Annotated[
        bool, Option("--refit", help="One model trained on every labelled row, not every fold's.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a trial or a blend as a folder that predicts alone, and check it."""
    from gaic_lab.lab.ship import ship

    names, method = trial_or_blend(trials, blend, method)
    shipped = ship(workspace(), study, names, out, options, blend=method, int8=int8, refit=refit)
    if not emit(shipped.record(), as_json):
        say("\n".join(shipped.summary()))


@reads_pairs_to_predict
def predict(
    reading: dict[str, Any],
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that `ship` wrote.")],
    file: Annotated[Path, Argument(metavar="FILE", help="The pairs.")],
    out: Annotated[Path | None, Option(help="Its suffix gives its form. By default, CSV on standard output.")] = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Give these where labels are the default.")] = False,
    threads: Annotated[int | None, Option(help="By default, one for each core.")] = None,
    force: Annotated[bool, Option("--force", help="Overwrite the --out file.")] = False,
) -> None:
    """Answer a file's pairs with a shipped folder."""
    from gaic_lab.cli.progress import reporter
    from gaic_lab.lab.predict import Predictor

    how: dict[str, Any] = {"probabilities": probabilities, "force": force, "reporter": reporter(to_stderr=True)}
    Predictor(folder, threads=threads).write(file, out or sys.stdout.buffer, **how | reading)
