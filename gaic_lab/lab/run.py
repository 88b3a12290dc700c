"""Running a study, or resuming it, which is the same thing."""

import time
from datetime import datetime
from pathlib import Path

from gaic_lab.data.dataset import Dataset, load_dataset
from gaic_lab.data.submission_format import SubmissionFormat, plain_format, sample_format
from gaic_lab.errors import InputError, RunError
from gaic_lab.execution.options import Options
from gaic_lab.execution.planner import Planner
from gaic_lab.search.context import StudyContext, open_context, replan, workload_of
from gaic_lab.search.coordinator import Coordinator, RunningTrial
from gaic_lab.search.proposals import candidates
from gaic_lab.spec.params import Params
from gaic_lab.spec.study import StudyFile, load_study
from gaic_lab.store.queries import find_study, load_trials, studies
from gaic_lab.store.tables import LEXICAL, DataVersion, Study, Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.training.trick import Trick
from gaic_lab.tricks import trick_table

_BY_SEARCH = ("baseline", "block", "search")


def run_study(
    workspace: Workspace, path: Path, options: Options, trials: int | None = None, minutes: float | None = None
) -> Study:
    """`trials` and `minutes` stand in for the file's `search.trials` and `search.minutes`."""
    began = time.monotonic()
    file = load_study(path, trick_table)
    if trials is not None and trials < 1:
        raise InputError(f"--trials {trials}: should be at least 1")
    if minutes is not None and not minutes > 0:
        raise InputError(f"--minutes {minutes}: should be above 0")
    total = (trials or file.search.trials) if file.space.dimensions else 1
    budget = minutes or file.search.minutes
    with workspace.running(file.heading.name):
        dataset, submission_format = read_data(file)
        planner = Planner(file, dataset.texts, dataset.split, workspace.artifacts)
        earlier = next((study for study in studies(workspace) if study.name == file.heading.name), None)
        try:
            teacher = planner.teacher(earlier.teacher if earlier else None)
            recipes = [*file.probes(), planner.recipe(teacher)]
            for recipe in recipes:
                planner.check(recipe)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        study = _register(workspace, file, dataset, submission_format, teacher, earlier)

        load = workload_of(planner, recipes, total, len(file.seeds))
        with open_context(workspace, study, planner, options, load) as context:
            for line in _introduce(context, dataset):
                options.reporter.say(line)
            searched = any(key.startswith(("model.", "pretrain.")) for key in file.space.dimensions)
            context.dispatcher.lone_pretraining = not searched and len(file.seeds) == 1
            search = Search(context, total)
            in_progress = search.resume()
            finished = sum(trial.state != "running" for trial in search.trials)
            deadline = began + 60 * (budget or float("inf"))
            coordinator = Coordinator(
                context, in_progress, max(total, len(search.trials)), finished, search.admit, deadline
            )
            in_time = coordinator.run()

    if search.used_up:
        options.reporter.say(f"The space is used up after {len(search.trials)} trial(s).")
    elif not in_time or len(search.trials) < total:
        options.reporter.say(f"The {budget:g} minute(s) are up; run the study again to go on from here.")
    elif all(trial.state == "failed" for trial in search.trials):
        raise RunError(f"every trial failed, the last with: {search.trials[-1].failure}")
    return study


def read_data(file: StudyFile[Trick]) -> tuple[Dataset, SubmissionFormat | None]:
    dataset, test = load_dataset(file.data, file.folder)
    if test is None:
        return dataset, None
    sample = file.data.sample_submission
    return dataset, sample_format(file.folder / sample, test, file.data.encoding) if sample else plain_format(test)


def _register(
    workspace: Workspace,
    file: StudyFile[Trick],
    data: Dataset,
    submission_format: SubmissionFormat | None,
    teacher: Params,
    study: Study | None,
) -> Study:
    artifacts = workspace.artifacts
    if not artifacts.is_whole("data", data.key):
        artifacts.save_dataset(data)
    if submission_format and not artifacts.is_whole("forms", submission_format.key):
        artifacts.save_format(submission_format)
    names = [*file.data.train, *file.data.unlabelled, file.data.test, file.data.sample_submission]
    row = DataVersion(key=data.key, split_key=data.split_key, test_key=data.test_key, report=data.report)
    with workspace.session() as session:
        # Two studies on the same data may arrive together: take the write lock before looking for its row.
        session.connection().exec_driver_sql("BEGIN IMMEDIATE")
        session.merge(row)
        session.flush()
        session.merge(
            Study(
                id=study and study.id,
                name=file.heading.name,
                file=workspace.shorten(file.path),
                text=file.text,
                inputs=[workspace.shorten(file.folder / name) for name in names if name],
                data_key=data.key,
                format_key=submission_format and submission_format.key,
                metric_name=file.search.metric,
                keep=file.search.keep,
                teacher=teacher,
                last_run=datetime.now(),
            )
        )
    return find_study(workspace, file.heading.name)


def _introduce(context: StudyContext, dataset: Dataset) -> list[str]:
    facts = dataset.report
    lines = [
        f"{context.study.name}: {facts['rows']:,} train rows ({facts['positives'] / facts['rows']:.0%} positive), "
        f"{facts['test_rows']:,} test rows, {len(facts['folds'])} {facts['split']} fold(s); "
        f"{context.pool.description}, {context.precision}"
    ]
    if facts["test_overlap"] is not None:
        lines.append(f"{facts['test_overlap']:.1%} of the test rows share a sentence with train.")
    if facts["rows_in_split_components"] and facts["split"] == "grouped":
        lines.append(
            f"{facts['rows_in_split_components']:,} rows are linked by shared sentences into a group too big for one "
            "fold. It was split, with repeated and mirrored pairs kept together, so scores may be a little high."
        )
    return lines


class Search:
    """The trials that apply to the study file as it is now, and the next one to try.

    A trial is proposed from, and pruned against, all but the few trials just before it. Those few may still be
    running, and leaving them out always makes the outcome independent of which finishes first.
    """

    def __init__(self, context: StudyContext, total: int) -> None:
        self._bench, self._total, self._lag = context, total, max(2, context.pool.size)
        self.trials: list[Trial] = []
        self.used_up = False
        self._identities: dict[str, str | None] = {}

    def _identity(self, params: Params) -> str | None:
        """None for settings that do not go together."""
        context, name = self._bench, repr(params)
        if name not in self._identities:
            try:
                self._identities[name] = context.planner.identity(params, context.study.teacher, context.file.seeds)
            except InputError:
                self._identities[name] = None
        return self._identities[name]

    def _history(self, index: int) -> list[Trial]:
        return self.trials[: max(0, index - self._lag + 1)]

    def _rivals(self, trial: Trial) -> list[Trial]:
        prunable = self._bench.file.search.pruning and trial.origin == "search"
        return self._history(self.trials.index(trial)) if prunable else []

    def resume(self) -> list[RunningTrial]:
        """The trials to go on with: unfinished, failed by no fault of theirs, or with lost predictions."""
        context, study, file = self._bench, self._bench.study, self._bench.file
        stored = load_trials(context.workspace, Trial.study_id == study.id, detail=True)
        current = [trial for trial in stored if trial.data_key == study.data_key]
        self.trials = [
            trial
            for trial in current
            if trial.has_recipe
            and file.heading.precision in ("auto", trial.precision)
            and trial.identity == self._identity(file.space.nearest(trial.params))
        ]
        in_progress, lexical = [], context.planner.lexical()
        if not any(trial.number == LEXICAL for trial in current):
            in_progress.append(RunningTrial(context.recorder.open(lexical, "lexical"), lexical))
        applying = {trial.id for trial in self.trials}
        for trial in stored:
            is_current = trial.data_key == study.data_key and trial.origin != "import"
            is_wanted = is_current and (trial.id in applying or trial.origin not in _BY_SEARCH)
            lost = is_current and not all(
                context.workspace.artifacts.is_whole("results", c.job) for c in trial.fold_results
            )
            if (lost or (is_wanted and (trial.state == "running" or trial.retry))) and (running := self._revive(trial)):
                in_progress.append(running)
            elif trial.state == "running":
                trial.retry = True  # It goes on if the file changes back.
                context.recorder.close(trial, "pruned", "the study file changed before it finished")
        return in_progress

    def _revive(self, trial: Trial) -> RunningTrial | None:
        """None if what it depends on, such as a trick's file or the base model, is no longer what it was."""
        try:
            plan = replan(self._bench.planner, trial)
        except InputError:
            return None
        if plan.identity != trial.identity and trial.origin != "lexical":
            return None
        self._bench.recorder.reopen(trial, plan)
        return RunningTrial(trial, plan, self._rivals(trial) if trial in self.trials else [])

    def admit(self, early: bool) -> RunningTrial | None:
        """`early` lets a trial start before its history has ended, if its recipe does not depend on that history."""
        context, index = self._bench, len(self.trials)
        history = self._history(index)
        unsettled = any(trial.state == "running" for trial in history)
        if index >= self._total or self.used_up or (unsettled and not early):
            return None
        seen = {None, *(trial.identity for trial in self.trials)}
        for params, origin in candidates(
            context.file.space, history, context.study.metric, context.file.heading.seed, index
        ):
            if self._identity(params) not in seen:
                plan = context.plan(params, context.file.seeds)
                self.trials.append(trial := context.recorder.open(plan, origin))
                return RunningTrial(trial, plan, self._rivals(trial))
        self.used_up = not unsettled
        return None
