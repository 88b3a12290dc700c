"""Commands for working by hand, between searches."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from gaic_lab.cli.output import emit, say, table
from gaic_lab.cli.parameters import Csv, Json, StudyName, TrialName, locate, trains
from gaic_lab.errors import InputError, RunError

if TYPE_CHECKING:
    from gaic_lab.execution.options import Options


def _setting(text: str) -> tuple[str, Any]:
    """The value is read as TOML or, failing that, as a word."""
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
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Repeat for several.")] = None,
    note: Annotated[str, Option(help="To keep with the new trial.")] = "",
    as_json: Json = False,
) -> None:
    """Run a trial's recipe with some settings changed, and compare the two."""
    from gaic_lab.analysis.compare import compare
    from gaic_lab.display import interval
    from gaic_lab.lab import experiments
    from gaic_lab.store.queries import trial_record

    workspace, found, first = locate(study, start)
    trial = experiments.try_recipe(workspace, found, first, dict(map(_setting, settings or [])), options, note)
    if trial.state == "failed":
        raise RunError(f"trial {trial.name} failed: {trial.failure}")
    comparable = first.id != trial.id and first.fold_results and first.data.split_key == trial.data.split_key
    if not emit(trial_record(trial, found.metric), as_json) and comparable:
        result = compare(workspace, trial, first, found.metric)
        gap = result.difference
        say(f"{result.verdict} {gap.delta:+.4f}, 95 % interval {interval(gap.low, gap.high)}.")


@trains
def ablate(
    options: "Options", study: StudyName, trial: TrialName = None, as_json: Json = False, as_csv: Csv = False
) -> None:
    """Turn off each of a trial's tricks in turn, to see what each adds."""
    from gaic_lab.analysis.compare import compare
    from gaic_lab.display import interval, number
    from gaic_lab.lab import experiments

    workspace, found, whole = locate(study, trial)
    ran = experiments.ablate(workspace, found, whole, options)
    results = {name: compare(workspace, whole, rest, found.metric) for name, rest in ran.items() if rest.fold_results}
    if not emit([{"trick": name, **result.record()} for name, result in results.items()], as_json, as_csv):
        gaps = [(name, result.b.name, result.difference) for name, result in results.items()]
        columns = ["trick", "trial without it>", f"adds to trial {whole.name}>", "95 % interval"]
        table(
            columns, [(name, b, number(gap.delta, signed=True), interval(gap.low, gap.high)) for name, b, gap in gaps]
        )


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
    from gaic_lab.store.queries import find_study, trial_record
    from gaic_lab.store.workspace import Workspace

    workspace = Workspace()
    found = find_study(workspace, study)
    pairs, metric = experiments.confirm(workspace, found, top, seeds, options), found.metric
    if not emit([{"confirms": old.number, **trial_record(new, metric)} for old, new in pairs], as_json, as_csv):
        rows = [(old.name, number(old.score(metric), 5), new.name, number(new.score(metric), 5)) for old, new in pairs]
        table(["trial>", f"{metric.label}>", "rerun as>", f"on {seeds} fresh seed(s)>"], rows)


def note(
    study: StudyName, trial: Annotated[str, Argument(metavar="N")], text: Annotated[str, Argument(help="The note.")]
) -> None:
    """Keep a note with a trial, in place of any that it has."""
    from gaic_lab.store.edits import set_note

    workspace, _, found = locate(study, trial)
    set_note(workspace, found, text)


@trains
def export(
    options: "Options",
    study: StudyName,
    trial: TrialName = None,
    oof: Annotated[Path | None, Option(help="A CSV of row, fold, label, prediction.")] = None,
    recipe: Annotated[Path | None, Option(help="A study file that reproduces the trial.")] = None,
    model: Annotated[Path | None, Option(help="A folder for transformers, with one fold's model.")] = None,
    fold: Annotated[int | None, Option(help="For --model. By default, the first.")] = None,
    pretrained: Annotated[Path | None, Option(help="A folder for transformers, with the MLM model.")] = None,
) -> None:
    """Write out a trial's out-of-fold predictions, recipe or model."""
    from gaic_lab.store.outputs import columns_text, write_output

    if not (oof or recipe or model or pretrained):
        raise InputError("say what to export: --oof, --recipe, --model or --pretrained")
    workspace, _, found = locate(study, trial)
    if oof:
        from gaic_lab.analysis.rows import out_of_fold_columns

        write_output(workspace, oof, columns_text(out_of_fold_columns(workspace, found)))
        say(f"Wrote {oof}.")
    if recipe:
        from gaic_lab.lab.recipe_file import recipe_text

        write_output(workspace, recipe, recipe_text(workspace, found, recipe.parent))
        say(f"Wrote {recipe}.")
    for folder in filter(None, (model, pretrained)):
        from gaic_lab.lab.models import export_trial_model

        export_trial_model(workspace, found, fold, folder is pretrained, folder, options)
        say(f"Wrote {folder}.")


def import_predictions(
    study: StudyName,
    oof: Annotated[Path, Option(help="Out-of-fold predictions, as `study export --oof` writes them.")],
    test: Annotated[Path | None, Option(help="Test predictions, in the form of a submission.")] = None,
    note: Annotated[str, Option(help="To keep with the trial.")] = "",
) -> None:
    """Take in a teammate's predictions as a trial, to compare and blend."""
    from gaic_lab.lab.imports import import_trial
    from gaic_lab.store.queries import find_study
    from gaic_lab.store.workspace import Workspace

    workspace = Workspace()
    found = find_study(workspace, study)
    trial = import_trial(workspace, found, oof, test, note)
    say(f"Imported as trial {trial.name}: {found.metric.label} {trial.score(found.metric):.5f}.")
