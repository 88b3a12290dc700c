"""Commands that write submissions and keep their log."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from gaic_lab.cli.output import emit, say, table
from gaic_lab.cli.parameters import Across, AnyStudy, Csv, Json, StudyName, trains
from gaic_lab.errors import InputError

if TYPE_CHECKING:
    from gaic_lab.execution.options import Options


@trains
def submit(
    options: "Options",
    study: StudyName,
    trials: Annotated[
        list[str] | None, Option("--trial", metavar="N", help="By default, the best. Repeat to name a blend's members.")
    ] = None,
    blend: Annotated[bool, Option("--blend", help="Blend trials.")] = False,
    method: Annotated[Literal["hill", "mean", "rank"] | None, Option(help="How to blend; by default, hill.")] = None,
    across: Across = False,
    test: Annotated[Path | None, Option(help="Score this file instead, with the stored models.")] = None,
    sample_submission: Annotated[Path | None, Option(help="The example that goes with --test.")] = None,
    out: Annotated[Path | None, Option(help="By default, a new file in submissions/.")] = None,
    zipped: Annotated[bool, Option("--zip", help="Also zip it, as Tianchi wants.")] = False,
    as_json: Json = False,
) -> None:
    """Write a submission from a trial or a blend."""
    from gaic_lab.analysis.selection import choose, write_submission
    from gaic_lab.analysis.submission_log import submission_record
    from gaic_lab.cli.views import submitted
    from gaic_lab.store.queries import find_trial, leaderboard
    from gaic_lab.store.workspace import Workspace

    names = [name for given in trials or [] for name in given.split(",")]
    if len(names) == 1 if blend or method else len(names) > 1:
        raise InputError("give one --trial, or --blend with none or with several")
    if sample_submission and not test:
        raise InputError("--sample-submission goes with --test; the study's own is data.sample_submission")
    workspace = Workspace()
    board = leaderboard(workspace, study, across=across)
    named = [find_trial(workspace, board.study, name) for name in names]
    selection = choose(workspace, board, named, method or ("hill" if blend else None), late=test is not None)
    late = None
    if test:
        from gaic_lab.lab.models import score_late

        late = score_late(workspace, selection, test, sample_submission, options)
    submission = write_submission(workspace, selection, out, zipped=zipped, late=late)

    metric, best = board.metric, selection.best_single
    if not emit(submission_record(submission) | {"best_single": selection.single_score}, as_json):
        say(submitted(submission))
        single = f"{metric.label} {selection.single_score:.5f}"
        if selection.blend:
            name = board.name_of(best)
            say(f"Cross-fitted {metric.label} {selection.score:.5f}; the best single trial, {name}, has {single}.")
        else:
            say(f"Cross-validated {single}.")


def submissions(study: AnyStudy = None, as_json: Json = False, as_csv: Csv = False) -> None:
    """Show the log of submissions; with no STUDY, every study's."""
    from gaic_lab.analysis.submission_log import agreement, made_of, submission_record
    from gaic_lab.display import number
    from gaic_lab.store import queries
    from gaic_lab.store.workspace import Workspace

    workspace = Workspace()
    log = queries.submissions(workspace, queries.find_study(workspace, study) if study else None)
    if not emit(list(map(submission_record, log)), as_json, as_csv):
        rows = [(s.id, number(s.score, 5), number(s.public, 5), s.file, made_of(s)) for s in log]
        table(["#>", "cross-validated>", "public>", "file~", "made of~"], rows)
        say(agreement(log))


def score(
    submission: Annotated[str, Argument(help="Its number in the log, its file, or `last`.")],
    public: Annotated[float, Argument(help="What the contest's leaderboard gave it.")],
) -> None:
    """Record a submission's public score."""
    from gaic_lab.analysis.submission_log import agreement
    from gaic_lab.store import queries
    from gaic_lab.store.edits import set_public_score
    from gaic_lab.store.workspace import Workspace

    workspace = Workspace()
    scored = set_public_score(workspace, submission, public)
    say(f"{scored.file}: public {public:g}, cross-validated {scored.score:.5f}.")
    say(agreement([*(other for other in queries.submissions(workspace) if other.id != scored.id), scored]))
