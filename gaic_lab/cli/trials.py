"""Commands about single trials: trying, ablating, confirming, distilling, keeping, exporting and importing."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from gaic_lab.cli.output import emit, say, table
from gaic_lab.cli.parameters import (
    AsBlend,
    BlendMethod,
    Changes,
    Csv,
    Force,
    Json,
    Members,
    StudyName,
    TrialName,
    TrialNumber,
    trains,
    trial_names,
    trial_or_blend,
    workspace,
)
from gaic_lab.errors import InputError

if TYPE_CHECKING:
    from gaic_lab.execution.options import Options


def _setting(text: str) -> tuple[str, Any]:
    """Parse `KEY=VALUE`. The value is read as TOML or, failing that, as a word."""
    import tomllib

    key, equals, value = map(str.strip, text.partition("="))
    if not (key and equals and value):
        raise InputError(f"--set {text}: should be KEY=VALUE, such as tricks.fgm.epsilon=0.3")
    try:
        return key, tomllib.loads(f"value = {value.lower() if value in ('True', 'False') else value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


@trains
def try_recipe(
    options: "Options",
    study: StudyName,
    start: Annotated[str | None, Option("--from", metavar="N", help="By default, the best trial.")] = None,
    settings: Changes = None,
    note: Annotated[str, Option(help="To keep with the new trial.")] = "",
    as_json: Json = False,
) -> None:
    """Run a trial's recipe with some settings changed, and compare the two."""
    from gaic_lab.cli.views import show_cautions
    from gaic_lab.display import interval
    from gaic_lab.lab import experiments
    from gaic_lab.lab.browse import trial_record

    trial, result = experiments.try_recipe(
        workspace(), study, start, dict(map(_setting, settings or [])), options, note
    )
    if not emit(trial_record(trial, trial.study.metric), as_json) and result:
        gap = result.difference
        within = "" if gap.missing else f", 95 % interval {interval(gap.low, gap.high)}"
        say(f"{result.verdict} The difference is {gap.delta:+.4f}{within}.")
        show_cautions(result.cautions)


@trains
def ablate(
    options: "Options", study: StudyName, trial: TrialName = None, as_json: Json = False, as_csv: Csv = False
) -> None:
    """Turn off each of a trial's tricks in turn, to see what each adds."""
    from gaic_lab.cli.views import show_cautions
    from gaic_lab.display import interval, number
    from gaic_lab.lab import experiments

    results = experiments.ablate(workspace(), study, trial, options)
    if not emit([{"trick": name, **result.record()} for name, result in results.items()], as_json, as_csv) and results:
        whole = next(iter(results.values())).a
        gaps = [(name, result.b.name, result.difference) for name, result in results.items()]
        rows = [(name, b, number(gap.delta, signed=True), interval(gap.low, gap.high)) for name, b, gap in gaps]
        table(["trick", "trial without it>", f"adds to trial {whole.name}>", "95 % interval"], rows)
        withheld = [f"Where there is no interval, {gap.missing}." for _, _, gap in gaps if gap.missing]
        show_cautions([*withheld, *(caution for result in results.values() for caution in result.cautions)])


@trains
def confirm(
    options: "Options",
    study: StudyName,
    top: Annotated[int, Option(min=1, help="How many of the best trials.")] = 3,
    seeds: Annotated[int, Option(min=1, max=100, help="How many fresh seeds.")] = 3,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Rerun the best few trials on fresh seeds, which takes out the luck that they were chosen for."""
    from gaic_lab.display import number
    from gaic_lab.lab import experiments

    reruns = experiments.confirm(workspace(), study, top, seeds, options)
    if not emit([rerun.record() for rerun in reruns], as_json, as_csv):
        metric = reruns[0].trial.study.metric
        rows = [(old.name, number(old.score(metric), 5), new.name, number(new.score(metric), 5)) for old, new in reruns]
        table(["trial>", f"{metric.label}>", "rerun as>", f"on {seeds} fresh seed(s)>"], rows)


@trains
def distil(
    options: "Options",
    study: StudyName,
    trials: Annotated[
        list[str] | None, Option("--trial", metavar="N,N,…", help="The teachers. By default, a blend chooses them.")
    ] = None,
    method: Annotated[Literal["hill", "mean", "stack"], Option(help="How to blend them.")] = "hill",
    settings: Changes = None,
    as_json: Json = False,
) -> None:
    """Train one small model on a blend's predictions, as a new trial."""
    from gaic_lab.lab.distil import distil

    distilled = distil(workspace(), study, trial_names(trials), dict(map(_setting, settings or [])), options, method)
    if not emit(distilled.record(), as_json):
        say("\n".join(distilled.summary()))


def note(study: StudyName, trial: TrialNumber, text: Annotated[str, Argument(help="The note.")]) -> None:
    """Keep a note with a trial, in place of any that it has."""
    from gaic_lab.lab.browse import write_note

    write_note(workspace(), study, trial, text)


@trains
def pin(options: "Options", study: StudyName, trial: TrialNumber) -> None:
    """Keep a trial's models for good, training again any that have been dropped."""
    from gaic_lab.lab import models

    say(f"Trial {models.pin(workspace(), study, trial, options).name} keeps its models.")


def unpin(study: StudyName, trial: TrialNumber) -> None:
    """Let a pinned trial's models be dropped again."""
    from gaic_lab.lab import browse

    say(f"Trial {browse.unpin(workspace(), study, trial).name} is not pinned.")


@trains
def export(
    options: "Options",
    study: StudyName,
    trials: Members = None,
    blend: AsBlend = False,
    method: BlendMethod = None,
    folds: Annotated[Path | None, Option(help="A CSV of the labelled rows and their folds; it needs no run.")] = None,
    test_predictions: Annotated[Path | None, Option(help="A CSV of the test rows' predictions.")] = None,
    oof: Annotated[Path | None, Option(help="A CSV of row, fold, label and predictions.")] = None,
    recipe: Annotated[Path | None, Option(help="A study file that reproduces the trial.")] = None,
    model: Annotated[Path | None, Option(help="A folder for transformers, with one fold's model.")] = None,
    fold: Annotated[int | None, Option(help="For --model. By default, the first.")] = None,
    pretrained: Annotated[Path | None, Option(help="A folder for transformers, with the MLM model.")] = None,
    force: Force = False,
) -> None:
    """Write out the folds, a trial's or a blend's predictions, or a trial's recipe or model."""
    from gaic_lab.lab.export import export_trial

    names, method = trial_or_blend(trials, blend, method)
    wanted = {
        "folds": folds,
        "test": test_predictions,
        "oof": oof,
        "recipe": recipe,
        "model": model,
        "pretrained": pretrained,
    }
    for path in export_trial(workspace(), study, names, options, blend=method, fold=fold, force=force, **wanted):
        say(f"Wrote {path}.")


def import_predictions(
    study: StudyName,
    oof: Annotated[Path | None, Option(help="Out-of-fold predictions, as `study export --oof` writes them.")] = None,
    test: Annotated[Path | None, Option(help="Test predictions, in the form of a submission.")] = None,
    note: Annotated[str, Option(help="To keep with the trial.")] = "",
    trial: Annotated[str | None, Option(metavar="N", help="With --late: an imported or tracked trial.")] = None,
    late: Annotated[Path | None, Option(help="The late test file that --test answers, for that trial.")] = None,
) -> None:
    """Take in predictions as a trial, to compare and blend; or give such a trial those for a late test file."""
    from gaic_lab.cli.progress import reporter
    from gaic_lab.lab.imports import give_late_predictions, import_trial
    from gaic_lab.lab.submit import late_file

    if trial and test and not oof and (file := late_file(late)):
        found = give_late_predictions(workspace(), study, trial, file, test, reporter(to_stderr=False))
        return say(f"Trial {found.name} has predictions for {late}, which `submit --test {late}` now uses.")
    if not oof or trial or late:
        raise InputError("give --oof for a new trial, or --trial, --late and --test for a late test file")
    found = import_trial(workspace(), study, oof, test, reporter(to_stderr=False), note)
    return say(f"Imported as trial {found.name}: {found.study.metric.label} {found.score(found.study.metric):.5f}.")
