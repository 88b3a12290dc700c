"""Each trick's effect, over every fold that a study has run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from gaic_lab.analysis.intervals import lack_of_rows
from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.analysis.regression import NEEDS_SEEDS, Effect, Observation, estimate
from gaic_lab.analysis.sense import doubt_about_import
from gaic_lab.data.split import Split
from gaic_lab.hashing import digest
from gaic_lab.jobs.versions import describe_parts, differing_parts, is_released, unrecorded_caution, version_label
from gaic_lab.spec.params import Params, in_effect
from gaic_lab.store.queries import Leaderboard, in_detail
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.metrics import Metric


@dataclass(frozen=True)
class Effects:
    """Every trick's effect in one study."""

    metric: Metric
    tricks: list[Effect]
    cautions: list[str]

    def records(self) -> list[dict[str, Any]]:
        return [asdict(one) | {"verdict": one.verdict(self.metric), "cautions": self.cautions} for one in self.tricks]


def effects(workspace: Workspace, board: Leaderboard) -> Effects:
    """Estimate the effect of each trick that the board's trials name, and of each on/off setting of tracked scripts.

    Each script, with each set of settings' names, is fitted apart. Its `fgm` need not be ours, and a setting that
    another script lacks is not thereby off.
    """
    ran = [trial for trial in board.trials if trial.scores and trial.state != "failed"]
    ours = _effects_among(workspace, board, in_detail(workspace, [trial for trial in ran if trial.has_recipe]))
    tricks, cautions = list(ours.tricks), list(ours.cautions)
    scripts: dict[tuple[str, ...], list[Trial]] = defaultdict(list)
    for trial in sorted(in_detail(workspace, [one for one in ran if one.origin == "track"]), key=lambda one: one.id):
        if doubt := doubt_about_import(workspace, board, trial):
            cautions.append(f"Trial {board.name_of(trial)} is left out: {doubt}.")
        else:
            scripts[trial.software.get("script", ""), *sorted(trial.params)].append(trial)
    for trials in scripts.values():
        theirs, taken = _effects_among(workspace, board, trials), {effect.trick for effect in tricks}
        suffix = f" (as in trial {board.name_of(trials[0])})"
        tricks += [replace(one, trick=one.trick + suffix * (one.trick in taken)) for one in theirs.tricks]
        cautions += theirs.cautions
    return Effects(board.metric, tricks, list(dict.fromkeys(cautions)))


def _effects_among(workspace: Workspace, board: Leaderboard, trials: list[Trial]) -> Effects:
    """The effects over these trials, which are loaded in detail."""
    if not trials:
        return Effects(board.metric, [], [])
    split = workspace.artifacts.split(trials[0].data_key).only({fold for trial in trials for fold in trial.folds})
    versions = [trial.full_version for trial in trials]
    mixed, cautions = differing_parts(versions), unrecorded_caution(versions)
    if mixed:
        cautions.append(
            f"The trials ran different versions of {describe_parts(mixed)}. The estimates allow for that, "
            "and each version of a trick has a row of its own."
        )
    recipes = {trial.id: _with_versions(trial, mixed) for trial in trials}
    used, observations = zip(*_observe(workspace, trials, recipes, split, board.metric), strict=True)
    found = estimate(observations, split, [recipes[number] for number in set(used)], board.metric)
    if few_rows := lack_of_rows(split, sorted({one.fold for one in observations}), board.metric):
        cautions.append(f"There are no verdicts, since {few_rows}.")
    if any(effect.missing == NEEDS_SEEDS for effect in found):
        cautions.append(
            "A trick that changes the pretraining cannot be told from the pretrainings' luck until some are repeated: "
            "run `gaic-lab study confirm`, or set search.seeds."
        )
    return Effects(board.metric, found, cautions)


def _with_versions(trial: Trial, mixed: list[str]) -> Params:
    """The recipe, with each version of a trick as a trick of its own, and other versions as settings."""
    if trial.origin == "track":
        return {_tracked_key(key, value): value for key, value in trial.params.items()}
    params = {key: value for key, value in trial.params.items() if not key.endswith(".file")}
    for part in mixed:
        switches = [key for key in (f"{part}.enabled", f"pretrain.{part}.enabled") if params.pop(key, False)]
        for key in switches:
            params[key.replace(part, f"tricks.{version_label(part, trial.full_version[part])}")] = True
        if part in trial.full_version and not switches:
            params[f"version of {part}"] = trial.full_version[part]
    return params


def _tracked_key(key: str, value: object) -> str:
    """A script's setting under a name that is a trick's switch if, and only if, it is true or false."""
    return f"tricks.{key.removesuffix('.enabled')}.enabled" if isinstance(value, bool) else f"{key}.value"


def _observe(
    workspace: Workspace, trials: Sequence[Trial], recipes: Mapping[int, Params], split: Split, metric: Metric
) -> Iterator[tuple[int, Observation]]:
    """Each fold of each recipe under each seed, with its trial's id. Of reruns, which share their luck, the latest."""
    seen: set[object] = set()
    for trial in sorted(trials, key=lambda trial: -trial.id):
        predictions = OutOfFold.load(workspace.artifacts, trial, split)
        scores, influences = predictions.measure(metric, predictions.folds)
        own = {part: version for part, version in trial.version.items() if not is_released(part)}
        own |= {"git": trial.software.get("git", "")} if trial.is_external else {}
        recipe = digest(in_effect(trial.params), trial.teacher and in_effect(trial.teacher), own)
        for result in trial.fold_results:
            if seen.isdisjoint(names := {result.job, (recipe, result.fold, result.seed)}):
                seen |= names
                s, f = trial.seeds.index(result.seed), predictions.folds.index(result.fold)
                outcome = scores[s, f], result.seconds, influences[s, split.rows[result.fold]], result.pretraining
                yield trial.id, Observation(recipes[trial.id], result.fold, result.seed, *outcome)
