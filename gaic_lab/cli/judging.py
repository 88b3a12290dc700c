"""Commands that show and judge results."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gaic_lab.cli.output import emit, say, table
from gaic_lab.cli.parameters import (
    Across,
    AnyStudy,
    Csv,
    Encoding,
    Force,
    Json,
    StudyName,
    TestHeader,
    TrialName,
    workspace,
)
from gaic_lab.errors import InputError


def leaderboard(
    study: AnyStudy = None,
    across: Across = False,
    top: Annotated[int, Option(min=1, help="Rows in the table; JSON and CSV have them all.")] = 30,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Rank trials, best first. With no STUDY: the last one run, and all that share its data and folds."""
    from gaic_lab.lab import browse

    here = workspace()
    if study is None and not browse.studies(here):
        return None if emit([], as_json, as_csv) else say(browse.NO_STUDIES)
    board = browse.leaderboard(here, study, across=across or study is None)
    if not (as_json or as_csv):
        from gaic_lab.cli.views import show_leaderboard

        say(board.study.name, "bold")
        return show_leaderboard(here, board, top)
    emit(board.records(), as_json, as_csv)
    return None


def show(
    study: StudyName,
    number: Annotated[str | None, Argument(metavar="[N]", help="The trial; the same as --trial.")] = None,
    trial: TrialName = None,
    as_json: Json = False,
) -> None:
    """Show a trial's recipe, folds, log and failure."""
    from gaic_lab.cli.views import show_trial
    from gaic_lab.lab.browse import describe_trial, find_trial

    found = find_trial(here := workspace(), study, number or trial)
    if not emit(facts := describe_trial(here, found), as_json):
        show_trial(here, found, facts["folds"])


def compare(
    study: StudyName,
    a: Annotated[str, Argument(help="A trial's number, `lexical`, `trees`, or STUDY:NUMBER.")],
    b: str,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Say whether trial A differs from trial B by more than noise."""
    from gaic_lab.cli.views import show_comparison
    from gaic_lab.lab import judge

    result = judge.compare(workspace(), study, a, b)
    if not emit(result.record(), as_json, as_csv):
        show_comparison(result)


def effects(study: StudyName, across: Across = False, as_json: Json = False, as_csv: Csv = False) -> None:
    """Estimate what each trick adds to the score, and to the time."""
    from gaic_lab.cli.views import show_effects
    from gaic_lab.lab import judge

    found = judge.effects(workspace(), study, across=across)
    if not emit(found.records(), as_json, as_csv):
        show_effects(found)


def labels(
    study: StudyName,
    top: Annotated[int, Option(min=1, help="Rows in the table; JSON and CSV have them all.")] = 20,
    out: Annotated[Path | None, Option(help="Write them all to this CSV file, for a spreadsheet.")] = None,
    force: Force = False,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """List the train rows most likely to be mislabelled."""
    from gaic_lab.cli.progress import reporter
    from gaic_lab.display import answer
    from gaic_lab.lab.judge import suspect_labels

    if out and (as_json or as_csv):
        raise InputError("--out writes a file, and --json and --csv print; choose one")
    rows = suspect_labels(workspace(), study, reporter(to_stderr=as_json or as_csv), out, force=force)
    if out:
        say(f"Wrote {out}: {len(rows):,} rows.")
    elif not emit(rows, as_json, as_csv):
        shown = [
            (row["row"], answer(row["label"]), answer(row["prediction"]), row["a"], row["b"]) for row in rows[:top]
        ]
        table(["row>", "label>", "prediction>", "a~", "b~"], shown)
        say(f"{len(rows):,} rows look mislabelled. Rows count from 0; --out writes them all.", "dim")


def check(
    study: StudyName,
    trial: TrialName = None,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Also slice by this column of the train file.")
    ] = None,
    test: Annotated[Path | None, Option(help="Check this file instead of the study's test file.")] = None,
    test_header: TestHeader = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Set the test file against the train file, and score a trial by slices: why the public score may differ."""
    from gaic_lab.cli.progress import reporter
    from gaic_lab.cli.views import show_check
    from gaic_lab.lab.check import check
    from gaic_lab.lab.submit import late_file

    late = late_file(test, None, test_header, encoding)
    checked = check(workspace(), study, trial, by or [], late, reporter(to_stderr=as_json))
    if not emit(checked.record(), as_json):
        show_check(checked)


def report(
    study: StudyName,
    out: Annotated[Path, Option(metavar="F.html", help="The file to write.")],
    across: Across = False,
    force: Force = False,
) -> None:
    """Write the contest's write-up as one HTML file."""
    from gaic_lab.cli.progress import reporter
    from gaic_lab.lab.report import write_report

    write_report(workspace(), study, out, reporter(to_stderr=False), across=across, force=force)
    say(f"Wrote {out}.")
