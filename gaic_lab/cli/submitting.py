"""Commands that write submissions and keep their log."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gaic_lab.cli.data_options import settings_as_options
from gaic_lab.cli.output import emit, say, table
from gaic_lab.cli.parameters import (
    Across,
    AnyStudy,
    AsBlend,
    BlendMethod,
    Csv,
    Encoding,
    Force,
    Json,
    Members,
    StudyName,
    TestHeader,
    trains,
    trial_or_blend,
    workspace,
)

if TYPE_CHECKING:
    from gaic_lab.execution.options import Options


@trains
def submit(
    options: "Options",
    study: StudyName,
    trials: Members = None,
    blend: AsBlend = False,
    method: BlendMethod = None,
    across: Across = False,
    refit: Annotated[bool, Option("--refit", help="Train the models again on every labelled row.")] = False,
    test: Annotated[Path | None, Option(help="Score this file instead, with the stored models.")] = None,
    sample_submission: Annotated[Path | None, Option(help="The example that goes with --test.")] = None,
    test_header: TestHeader = None,
    encoding: Encoding = None,
    out: Annotated[Path | None, Option(help="Its suffix gives its form. By default, in submissions/.")] = None,
    zipped: Annotated[bool, Option("--zip", help="Also zip it, as Tianchi wants.")] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a submission from a trial or a blend."""
    from gaic_lab.lab.submit import late_file, submit

    names, method = trial_or_blend(trials, blend, method)
    with settings_as_options(("test_header", "encoding") if test else ()):
        submitted = submit(
            workspace(),
            study,
            names,
            options,
            blend=method,
            across=across,
            late=late_file(test, sample_submission, test_header, encoding),
            refit=refit,
            out=out,
            zipped=zipped,
            force=force,
        )
    if not emit(submitted.record(), as_json):
        say("\n".join(submitted.summary()))


def submissions(study: AnyStudy = None, as_json: Json = False, as_csv: Csv = False) -> None:
    """Show the log of submissions; with no STUDY, every study's."""
    from gaic_lab.display import number
    from gaic_lab.lab import browse

    log = browse.submissions(workspace(), study)
    if not emit(list(map(browse.submission_record, log)), as_json, as_csv):
        rows = [(s.id, number(s.score, 5), number(s.public, 5), s.file, browse.made_of(s)) for s in log]
        table(["#>", "cross-validated>", "public>", "file~", "made of~"], rows)
        say(browse.agreement(log))


def score(
    submission: Annotated[str, Argument(help="Its number in the log, its file, or `last`.")],
    public: Annotated[float, Argument(help="What the contest's leaderboard gave it.")],
) -> None:
    """Record a submission's public score."""
    from gaic_lab.lab import browse

    scored = browse.record_public_score(here := workspace(), submission, public)
    say(f"{scored.file}: public {public:g}, cross-validated {scored.score:.5f}.")
    say(browse.agreement([*(other for other in browse.submissions(here) if other.id != scored.id), scored]))
