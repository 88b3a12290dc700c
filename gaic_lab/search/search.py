"""The state of a study's search: which stored trials count towards it, and which trial starts next."""

from dataclasses import replace
from itertools import chain, product

from gaic_lab.errors import InputError
from gaic_lab.execution.dispatcher import Dispatcher
from gaic_lab.execution.options import Reporter
from gaic_lab.execution.plan import Plan
from gaic_lab.execution.planner import Planner
from gaic_lab.jobs.versions import describe_parts, differing_parts, is_released
from gaic_lab.search.budget import Budget
from gaic_lab.search.coordinator import RunningTrial
from gaic_lab.search.proposals import candidates
from gaic_lab.search.recorder import TrialRecorder
from gaic_lab.search.references import open_references, wanted_references
from gaic_lab.search.shortening import EPOCHS, shorter_epochs
from gaic_lab.spec.params import Params
from gaic_lab.spec.study import StudyOutline
from gaic_lab.store.queries import load_trials, ranked
from gaic_lab.store.tables import Origin, Trial


class Search:
    """The trials that apply to the study file as it is now, and the next one to try.

    A trial is proposed from, and pruned against, all but the few trials just before it. Those few may still be
    running, and leaving them out always makes the outcome independent of which finishes first.
    """

    def __init__(
        self, file: StudyOutline, planner: Planner, recorder: TrialRecorder, dispatcher: Dispatcher, total: int
    ) -> None:
        self._file, self._planner, self._recorder, self._study = file, planner, recorder, recorder.study
        self._total, self._lag, self._precision = total, max(2, dispatcher.pool.size), dispatcher.precision
        self._dispatcher = dispatcher
        self.trials: list[Trial] = []
        self.used_up = False
        """Whether every recipe of the space has been tried."""
        self.notices: list[str] = []
        """What the user should be told about the stored trials, once `resume` has looked at them."""
        self.lacking_folds: list[Trial] = []
        """The complete trials that have yet to run folds which were added since, the best first."""
        self._shortened: list[Trial] = []
        """Shorter forms of the first trial, which lie outside the space."""
        self._had_model = False
        self._older: list[list[str]] = []
        self._identities: dict[str, str | None] = {}
        self._tried: set[str | None] = {None}

    def _identity(self, params: Params) -> str | None:
        """The identity of a trial of `params` in this study, or None for settings that do not go together."""
        if (name := repr(params)) not in self._identities:
            try:
                self._identities[name] = self._planner.identity(params, self._study.teacher, self._file.seeds)
            except InputError:
                self._identities[name] = None
        return self._identities[name]

    def _plan(self, params: Params) -> Plan:
        return self._planner.plan(params, self._study.teacher, self._file.seeds, self._precision)

    def _history(self, index: int) -> list[Trial]:
        return self.trials[: max(0, index - self._lag + 1)]

    def _running(self, trial: Trial, plan: Plan) -> RunningTrial:
        """The trial, with those that it is pruned against."""
        search, index = self._file.search, self.trials.index(trial) if trial in self.trials else 0
        if search.screening and search.pruning and index and trial.origin in ("baseline", "block", "search"):
            return RunningTrial(trial, plan, [*self._shortened, *(self._history(index) or self.trials[:1])], True)
        return RunningTrial(trial, plan, self._history(index) if search.pruning and trial.origin == "search" else [])

    def _counts(self, trial: Trial) -> bool:
        """Whether the trial is one that the study file asks for. A finished one still is after gaic-lab's upgrade."""
        if not trial.has_recipe or self._file.heading.precision not in ("auto", trial.precision):
            return False
        params = self._file.space.nearest(trial.params)
        if (wanted := self._identity(params)) in (None, trial.identity):
            return wanted is not None
        if trial.state in ("running", "failed") or trial.retry:
            return False
        changed = differing_parts([trial.version, self._plan(params).version])
        if not changed or not all(map(is_released, changed)):
            return False
        try:
            counts = wanted == self._planner.identity(trial.params, trial.teacher or {}, trial.seeds)
        except InputError:
            return False
        self._older += [changed] if counts else []
        return counts

    def resume(self) -> list[RunningTrial]:
        """The trials to go on with: unfinished, failed by no fault of theirs, or with lost predictions.

        An unfinished trial that the study file does not ask for, such as an abandoned `try`, is stopped instead.
        """
        workspace, study = self._planner.workspace, self._study
        stored = load_trials(workspace, Trial.study_id == study.id, detail=True)
        current = [trial for trial in stored if trial.data_key == study.data_key]
        for trial in filter(self._counts, current):
            self._add(trial, self._file.space.nearest(trial.params))
        if self._older:
            parts = describe_parts(sorted(set().union(*self._older)))
            self.notices.append(
                f"{len(self._older)} trial(s) ran with another version of {parts}. "
                "They still count; `gaic-lab study try --from N` runs one again."
            )
        resumed = list(open_references(self._file, self._planner, self._recorder, current))
        opened, counted = {running.trial.id for running in resumed}, self._take_up_shortened(current)
        counted |= {trial.id for trial in current if trial.origin in wanted_references(self._file, study.metric)}
        for trial in (trial for trial in stored if trial.id not in opened and not trial.is_external):
            if trial.data_key != study.data_key:
                goes_on = False
            elif trial.state == "running" or trial.retry:
                goes_on = trial.id in counted
            else:
                kind = "test" if trial.is_whole else "results"
                goes_on = not all(workspace.artifacts.is_whole(kind, one.job) for one in trial.fold_results)
                goes_on |= trial.is_reference and trial.id in counted and self._lacks_folds(trial)
            if goes_on and (running := self._revive(trial)):
                resumed.append(running)
            elif trial.state == "running":
                self._recorder.stop(trial)
        self.lacking_folds = ranked(filter(self._lacks_folds, self.trials), study.metric)
        return resumed

    def _take_up_shortened(self, stored: list[Trial]) -> set[int]:
        """Note the shorter forms of the first trial, and return the ids of the recipes' trials that may go on.

        A shorter form that was interrupted goes on in place of the trial itself, if the study has no model yet.
        """

        def but_epochs(trial: Trial) -> Params:
            return {key: value for key, value in trial.params.items() if key not in EPOCHS}

        self._had_model = any(trial.is_whole and trial.has_recipe for trial in stored)
        shortened = [trial for trial in stored if trial.origin == "start" and trial not in self.trials]
        self._shortened, going_on = [one for one in shortened if one.is_whole], {trial.id for trial in self.trials}
        for shorter, first in product(shortened, self.trials[:1]):
            if not self._had_model and shorter.state == "running" and but_epochs(shorter) == but_epochs(first):
                self._shortened.append(shorter)
                return going_on - {first.id} | {shorter.id}
        return going_on

    def _lacks_folds(self, trial: Trial) -> bool:
        return trial.is_whole and not {*self._planner.parts} <= {*trial.folds}

    def _add(self, trial: Trial, params: Params) -> None:
        self.trials.append(trial)
        trial.ranked_on = frozenset(self._planner.parts)
        self._tried.add(self._identity(params))

    def _revive(self, trial: Trial) -> RunningTrial | None:
        """Start the trial again, unless the code or the base that it ran with can no longer be had."""
        planner = self._planner
        try:
            plan = (
                planner.replan(trial)
                if trial.has_recipe
                else planner.reference(trial.name, self._file.data, trial.params, trial.folds)
            )
        except InputError as error:
            self.notices.append(
                f"Trial {trial.name} lacks folds or has lost its predictions, and cannot go on: {error}. "
                f"`gaic-lab study drop {self._study.name} {trial.name}` removes it."
            )
            return None
        self._recorder.reopen(trial, plan)
        return self._running(trial, plan)

    def admit(self, early: bool) -> RunningTrial | None:
        """Start the next trial, if one may start now.

        `early` lets it start before its history has ended, if its recipe does not depend on that history.
        """
        while self.lacking_folds:  # A few at a time, so that the others can be submitted if the time runs out.
            if sum(trial.state == "running" for trial in self.trials) >= self._lag and not early:
                return None
            if running := self._revive(self.lacking_folds.pop(0)):
                return replace(running, rivals=[], screened=False)
        file, index = self._file, len(self.trials)
        history = self._history(index)
        unsettled = any(trial.state == "running" for trial in history)
        if index >= self._total or self.used_up or (unsettled and not early):
            return None
        start: list[tuple[Params, Origin]] = (
            [] if file.start is None else [(file.space.near_start(file.start), "start")]
        )
        for params, origin in chain(
            start, candidates(file.space, history, self._study.metric, file.heading.seed, index)
        ):
            if self._identity(params) not in self._tried:
                plan = self._plan(params)
                self._add(trial := self._recorder.open(plan, origin), params)
                return self._running(trial, plan)
        self.used_up = not unsettled
        return None

    def supervise(self, running: RunningTrial, budget: Budget, reporter: Reporter) -> RunningTrial:
        """The trial itself or, if the study would otherwise end with no model at all, a shorter one in its place."""
        trial, dispatcher = running.trial, self._dispatcher
        if running.screened:
            return self._running(trial, running.plan)  # A shortened trial may have joined its rivals.
        running.is_awaited = trial.origin == "start" and not self._had_model
        if not running.is_awaited or trial.folds:
            return running
        if not (epochs := shorter_epochs(running.plan, self._planner.texts, dispatcher, budget)):
            return running
        dispatcher.cancel(job for own in running.plan.jobs for job in own.lineage().values())
        self._recorder.stop(trial)
        plan = self._plan(trial.params | epochs)
        self._shortened.append(shorter := self._recorder.open(plan, "start", f"trial {trial.name}, shortened"))
        settings = " and ".join(f"{key} = {count:g}" for key, count in epochs.items())
        reporter.say(f"Trial {trial.name} would not end in time, so trial {shorter.name} runs with {settings}.")
        return RunningTrial(shorter, plan, is_awaited=True)
