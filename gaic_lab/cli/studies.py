"""Commands that make, run and look after studies."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from gaic_lab.cli.data_options import reads_a_file, reads_a_study
from gaic_lab.cli.output import emit, say, table
from gaic_lab.cli.parameters import Csv, Json, StudyName, TrialNumber, Yes, trains, workspace
from gaic_lab.tasks.metrics import METRICS

if TYPE_CHECKING:
    from gaic_lab.execution.options import Options


@reads_a_file
def inspect_data(reading: dict[str, Any], file: Path, as_json: Json = False, as_csv: Csv = False) -> None:
    """Show how a file of pairs is read."""
    from gaic_lab.lab.inspect import inspect_file

    facts = inspect_file(file, reading, Path())
    if not emit(facts, as_json, as_csv):
        for name in ("columns", "lengths"):
            facts[name] = ", ".join(f"{key}: {value}" for key, value in facts[name].items())
        facts["first_pair"] = "  |  ".join(facts["first_pair"])
        facts["header"] = "yes" if facts["header"] else "no"
        facts["ignored_columns"] = ", ".join(facts["ignored_columns"]) or None
        del facts["task"], facts["classes"]  # The line about the labels says both.
        table(["", "~"], [(name.replace("_", " "), "none" if v in (None, []) else v) for name, v in facts.items()])


@reads_a_study
def init(
    data: dict[str, Any],
    name: str,
    train: Annotated[list[Path], Option(help="The labelled file; repeat for several.")],
    base: Annotated[
        str | None, Option(help="A Hugging Face name, a folder or `scratch`. By default, one that suits.")
    ] = None,
    metric: Annotated[str | None, Option(help=f"What the contest scores: {', '.join(METRICS)}.")] = None,
    minutes: Annotated[float, Option(min=0.1, help="The time that a run has.")] = 30,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
) -> None:
    """Write studies/NAME.toml, sized to the data and this machine."""
    from gaic_lab.cli.progress import reporter
    from gaic_lab.execution.options import Options
    from gaic_lab.lab.init import init_study

    here, options = workspace(), Options(device=device, reporter=reporter(to_stderr=False))
    path = init_study(here, name, {"train": train} | data, options, base=base, metric=metric, minutes=minutes)
    say(f"Wrote {here.shorten(path)}. Run it with: gaic-lab study run {here.shorten(path)}")


@trains
def run(
    options: "Options",
    file: Annotated[Path | None, Argument(help="A study file, or a study's name. With none, the demo.")] = None,
    trials: Annotated[int | None, Option(min=1, help="The study's total, instead of search.trials.")] = None,
    minutes: Annotated[float | None, Option(help="Stop after this long, instead of search.minutes.")] = None,
    as_json: Json = False,
) -> None:
    """Run or resume a study, and write the best submission that it has."""
    began = time.monotonic()  # The imports take seconds of the budget.
    from gaic_lab.cli.views import show_leaderboard
    from gaic_lab.lab.run import run_study

    board, submission = run_study(here := workspace(), file, options, trials, minutes, began, submits=True)
    if not emit(board.records(), as_json):
        say()
        show_leaderboard(here, board, top=20)
    submission.finish(board)


def list_studies(as_json: Json = False, as_csv: Csv = False) -> None:
    """List the studies that have run here. Those with the same `folds` can be compared."""
    from gaic_lab.display import number
    from gaic_lab.lab.browse import NO_STUDIES, study_records

    records = study_records(workspace())
    if emit(records, as_json, as_csv):
        return None
    if not records:
        return say(NO_STUDIES)
    columns = ["study", "trials>", "complete>", "metric", "best>", "rows>", "folds", "last_run", "file~"]
    rows = ([(r | {"best": number(r["best"], 5)})[column.rstrip(">~")] for column in columns] for r in records)
    return table([column.replace("_", " ") for column in columns], rows)


def stop(study: StudyName) -> None:
    """Stop the command that is running a study, as Ctrl-C would. `study run` goes on from there."""
    from gaic_lab.lab.background import stop

    stop(workspace(), study)
    say(f"Stopping {study}. Finished work is kept.")


def merge(
    folder: Annotated[Path, Argument(metavar="WORKSPACE", help="The folder that holds a teammate's db/.")],
    into: Annotated[str | None, Option(metavar="STUDY", help="By default, any study with the same folds.")] = None,
    weights: Annotated[bool, Option("--weights", help="Also copy their models, and pin them.")] = False,
    as_json: Json = False,
) -> None:
    """Take in another workspace's trials on the same data and folds."""
    from gaic_lab.cli.progress import reporter
    from gaic_lab.lab.merge import merge

    merged = merge(workspace(), folder, into, reporter(to_stderr=as_json), weights=weights)
    if not emit(merged.record(), as_json):
        say("\n".join(merged.summary()))


def delete(study: StudyName, yes: Yes = False) -> None:
    """Delete a study's trials and its log of submissions. Its file and the submissions' files stay."""
    from gaic_lab.lab.browse import find_study
    from gaic_lab.lab.cleanup import delete_study

    name = find_study(here := workspace(), study).name
    if not yes:
        typer.confirm(f"Delete every trial of {name}?", abort=True)
    delete_study(here, name)
    say(f"Deleted {name}. `gaic-lab gc` frees its disk space.")


def drop(study: StudyName, trial: TrialNumber, yes: Yes = False) -> None:
    """Delete one trial."""
    from gaic_lab.lab.browse import find_trial
    from gaic_lab.lab.cleanup import drop_trial

    found = find_trial(here := workspace(), study, trial)
    if not yes:
        typer.confirm(f"Delete trial {found.name} of {found.study.name}?", abort=True)
    drop_trial(here, study, trial)
    say(f"Dropped trial {found.name}. `gaic-lab gc` frees its disk space.")


def gc(
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would be freed.")] = False,
    unknown: Annotated[bool, Option("--unknown", help="Also free files that the database has never named.")] = False,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Free the weights that are not kept, and whatever no trial needs."""
    from dataclasses import asdict

    from gaic_lab.display import size
    from gaic_lab.lab.cleanup import collect_garbage

    usages = collect_garbage(workspace(), delete=not dry_run, unknown=unknown)
    if not emit(list(map(asdict, usages)), as_json, as_csv):
        columns = ["artifacts", "kept>", "to free>" if dry_run else "freed>", "files>"]
        table(columns, [(u.kind, size(u.kept_bytes), size(u.spare_bytes), u.spare_files) for u in usages])
        if strangers := sum(usage.unknown_bytes for usage in usages):
            say(f"{size(strangers)} are kept because this database has never named them; --unknown frees them.")
