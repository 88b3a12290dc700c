"""Training one small model, the student, on what a blend predicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gaic_lab.analysis.blend import Method, Weighting
from gaic_lab.analysis.selection import Selection, choose
from gaic_lab.errors import InputError, RunError
from gaic_lab.execution.options import Options, Reporter
from gaic_lab.execution.planner import Planner
from gaic_lab.lab.browse import TrialName
from gaic_lab.lab.freshness import EVERY_INPUT, StudyNow
from gaic_lab.lab.requested_trials import TrialRequest, run_requested
from gaic_lab.lab.soft_labels import Teachers, store_soft_labels
from gaic_lab.lab.try_changes import with_changes
from gaic_lab.portfolio.student import student_recipe
from gaic_lab.store.queries import Leaderboard, find_study, find_trial, in_detail, leaderboard, trial_record
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace

_SWITCH, _SOFT_LABELS = "tricks.distillation.enabled", "tricks.distillation.soft_labels"
_REPLACED = ("confident_learning", "pseudo_labels")


@dataclass(frozen=True)
class Distilled:
    """A student, and the blend that taught it."""

    student: Trial
    blend: Selection

    def record(self) -> dict[str, Any]:
        scores = {"blend_score": self.blend.score, "best_single": self.blend.single_score}
        return trial_record(self.student, self.blend.study.metric) | scores

    def summary(self) -> list[str]:
        blend, name, metric = self.blend, self.student.name, self.blend.study.metric
        own = f"The student, trial {name}, has {metric.label} {self.student.score(metric):.5f}."
        single = f"trial {blend.best_single.name}, has {blend.single_score:.5f}"
        theirs = f"The blend has {blend.score:.5f}; its best member, " if blend.members[1:] else "Its teacher, "
        return [
            f"{own} {theirs}{single}.",
            f"Ship it as one model with: gaic-lab ship {blend.study.name} --trial {name} --refit --out DIR",
        ]


def _in_words(blend: Selection) -> str:
    if len(blend.members) == 1:
        return f"trial {blend.members[0][0].name}"
    return ", ".join(f"{trial.name} × {weight:.2f}" for trial, weight in blend.members)


def distil(
    workspace: Workspace,
    name: str,
    trials: Sequence[TrialName],
    changes: Mapping[str, Any],
    options: Options,
    method: Method = "hill",
) -> Distilled:
    """Train a student of the blend of `trials`, or of all but earlier students, with `changes` to its recipe."""
    if method in ("rank", "best"):  # Ranks are not predictions, and the choice of the best heeds every fold's labels.
        raise InputError(f"a student cannot learn from a blend by {method}; blend by hill, mean or stack")
    reporter, now = options.reporter, StudyNow(workspace, study := find_study(workspace, name))
    with workspace.running(study.name):
        now.take_up_folds()
        now.refuse_changes(EVERY_INPUT)
        board = leaderboard(workspace, study.name)
        named = [find_trial(workspace, study, one) for one in trials]
        board = replace(board, trials=[one for one in board.trials if not one.params.get(_SWITCH)])
        blend = choose(workspace, board, named, method, references=True)
        if lacking := sorted({*study.folds} - {*blend.folds}):
            fault = f"the teachers have not run the folds {lacking}"
            raise InputError(f"{fault}; `gaic-lab study try {study.name} --from N` adds folds to a trial")
        request = _student(workspace, board, blend, dict(changes), reporter)
        teachers = _teachers_by_fold(workspace, board, blend, bool(named), method, reporter)
        reporter.say(f"The student learns from {_in_words(blend)}.")
        soft_labels = store_soft_labels(workspace, blend, teachers, options)
    request = replace(request, params=request.params | {_SWITCH: True, _SOFT_LABELS: soft_labels})
    (student,) = run_requested(workspace, board.study, [request], "distil", options)
    if student.state == "failed":
        raise RunError(f"trial {student.name} failed: {student.failure}")
    return Distilled(student, blend)


def _student(
    workspace: Workspace, board: Leaderboard, blend: Selection, changes: dict[str, Any], reporter: Reporter
) -> TrialRequest:
    """The student's trial, but for its soft labels. It is checked here, so that a refusal comes before any work."""
    study = board.study
    planner = Planner.from_store(workspace, study, study.data_key)
    note = f"student of {_in_words(blend)}"
    if model := next((one for one in [*blend.candidates, *board.complete] if one.has_recipe), None):
        request = TrialRequest.repeating(workspace, study, in_detail(workspace, [model])[0], note)
    else:
        request = TrialRequest(blend.best_single, study.teacher, study.teacher, [0], {}, note)
    recipe = planner.recipe(request.params, request.sources)
    params = student_recipe(recipe.params, planner.base(recipe.model), len(planner.texts.pairs))
    request = replace(request, params=params | {_SWITCH: True}, seeds=request.seeds[:1])
    request = with_changes(workspace, study, request, changes, reporter)
    planner.check(planner.recipe(request.params | {_SWITCH: False}, request.sources))
    tricks = planner.recipe(request.params, request.sources).tricks
    if "distillation" not in tricks:
        raise InputError("a student needs the trick distillation; `gaic-lab study ablate` runs one without it")
    if idle := [name for name in _REPLACED if name in tricks]:
        raise InputError(f"tricks.{idle[0]} would change nothing, since the blend's predictions replace its labels")
    return request


def _teachers_by_fold(
    workspace: Workspace, board: Leaderboard, blend: Selection, is_named: bool, method: Method, reporter: Reporter
) -> dict[int, Teachers]:
    """Each fold's teachers, under weights that were fitted without that fold's labels."""
    for warning in blend.warnings:
        reporter.warn(warning)
    if imported := ", ".join(trial.name for trial, _ in blend.members if trial.is_external):
        reporter.warn(
            f"Trial {imported} was trained elsewhere, so its test predictions may have seen every fold. Only "
            "the student's refit learns from it (`ship --refit`), and the student's score does not count on it."
        )
    own = [trial for trial in blend.candidates if not trial.is_external]
    if not own:
        return {}
    if len(own) < len(blend.candidates):
        blend = choose(workspace, replace(board, trials=own), own if is_named else [], method, references=True)
    assert blend.blend is not None
    weightings = blend.blend.held_out
    if len(blend.folds) == 1:
        taken = np.ones(len(own)) if is_named else np.sign(blend.blend.fitted.weights)
        weightings = [Weighting(taken / taken.sum())]
        if taken.sum() > 1:
            reporter.say("No other fold is there to fit weights on, so the teachers count alike.")
        if not is_named and len(own) > 1:
            reporter.say(
                "They were chosen on the rows that score the student, which flatters it as it does any best trial."
            )
    return {fold: Teachers.among(blend.candidates, own) for fold, own in zip(blend.folds, weightings, strict=True)}
