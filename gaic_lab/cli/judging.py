"""Commands that show and judge results."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gaic_lab.cli.output import emit, say, table
from gaic_lab.cli.parameters import Across, AnyStudy, Csv, Json, StudyName, TrialName, locate
from gaic_lab.errors import InputError


def leaderboard(
    study: AnyStudy = None,
    across: Across = False,
    top: Annotated[int, Option(min=1, help="Rows in the table; JSON and CSV have them all.")] = 30,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Rank trials, best first. With no STUDY: the last one run, and all that share its data and folds."""
    from gaic_lab.store import queries
    from gaic_lab.store.workspace import Workspace

    workspace = Workspace()
    if study is None and not queries.studies(workspace):
        return None if emit([], as_json, as_csv) else say(queries.NO_STUDIES)
    board = queries.leaderboard(workspace, study, across=across or study is None)
    if not (as_json or as_csv):
        from gaic_lab.cli.views import show_leaderboard

        say(board.study.name, "bold")
        return show_leaderboard(board, top)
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
    from gaic_lab.store.queries import trial_detail

    _, _, found = locate(study, number or trial)
    if not emit(trial_detail(found), as_json):
        show_trial(found)


def compare(
    study: StudyName,
    a: Annotated[str, Argument(help="A trial's number, `lexical`, or STUDY:NUMBER.")],
    b: str,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Say whether trial A differs from trial B by more than noise."""
    from gaic_lab.analysis.compare import compare
    from gaic_lab.display import interval, number
    from gaic_lab.spec.params import show_value
    from gaic_lab.store.queries import find_trial

    workspace, found, first = locate(study, a)
    result = compare(workspace, first, find_trial(workspace, found, b), found.metric)
    if emit(result.record(), as_json, as_csv):
        return
    gap, (a, b) = result.difference, result.names
    say(result.verdict, "bold")
    facts = [
        (f"{found.metric.label}, {a} − {b}", number(gap.delta, signed=True)),
        ("95 % interval", interval(gap.low, gap.high)),
        ("by fold", "  ".join(number(delta, signed=True) for delta in gap.fold_deltas)),
        ("correlation", number(result.correlation, 3)),
    ]
    table(["", "~"], facts)
    if result.recipes:
        say()
        table(["setting", a, b], [(key, *map(show_value, values)) for key, values in result.recipes.items()])
    for caution in result.cautions:
        say(f"\n{caution}", "dim")


def effects(study: StudyName, across: Across = False, as_json: Json = False, as_csv: Csv = False) -> None:
    """Estimate what each trick adds to the score, and to the time."""
    from dataclasses import asdict

    from gaic_lab.analysis.effects import effects
    from gaic_lab.display import duration, interval, number
    from gaic_lab.store.queries import leaderboard
    from gaic_lab.store.workspace import Workspace

    workspace = Workspace()
    board = leaderboard(workspace, study, across=across)
    found = effects(workspace, board)
    if emit([asdict(effect) | {"verdict": effect.verdict(board.metric)} for effect in found], as_json, as_csv):
        return None
    if not found:
        return say("No trial of this study has a trick yet.")
    columns = ["trick", f"{board.metric.label}>", "95 % interval", "verdict", "time a trial>", "on>", "off>"]
    rows = [
        (e.trick, number(e.delta, signed=True), interval(e.low, e.high), e.verdict(board.metric), duration(e.seconds))
        for e in found
    ]
    return table(columns, [(*row, e.trials_on, e.trials_off) for row, e in zip(rows, found, strict=True)])


def labels(
    study: StudyName,
    top: Annotated[int, Option(min=1, help="Rows in the table; JSON and CSV have them all.")] = 20,
    out: Annotated[Path | None, Option(help="Write them all to this CSV file, for a spreadsheet.")] = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """List the train rows most likely to be mislabelled."""
    from gaic_lab.analysis.rows import suspect_labels
    from gaic_lab.display import number
    from gaic_lab.store.outputs import csv_text, write_output
    from gaic_lab.store.queries import leaderboard
    from gaic_lab.store.workspace import Workspace

    if out and (as_json or as_csv):
        raise InputError("--out writes a file, and --json and --csv print; choose one")
    workspace = Workspace()
    rows = suspect_labels(workspace, leaderboard(workspace, study))
    if out:
        write_output(workspace, out, csv_text(rows), "utf-8-sig")  # Without the mark, Excel garbles Chinese.
        say(f"Wrote {out}: {len(rows):,} rows.")
    elif not emit(rows, as_json, as_csv):
        shown = [(row["row"], row["label"], number(row["prediction"], 3), row["a"], row["b"]) for row in rows[:top]]
        table(["row>", "label>", "prediction>", "a~", "b~"], shown)
        say(f"{len(rows):,} rows look mislabelled. Rows count from 0; --out writes them all.", "dim")
