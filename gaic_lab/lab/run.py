"""Running a study, or resuming it, which is the same thing."""

import math
from contextlib import nullcontext
from pathlib import Path

from gaic_lab.data.dataset import Dataset
from gaic_lab.errors import InputError, RunError, faults_in
from gaic_lab.execution.dispatcher import Dispatcher, open_dispatcher
from gaic_lab.execution.options import Options
from gaic_lab.execution.planner import Planner
from gaic_lab.execution.pools import head_start
from gaic_lab.execution.workload import Workload
from gaic_lab.lab.demo import NOTICE, write_demo
from gaic_lab.lab.inputs import earlier_run, input_digests, read_data, register_study
from gaic_lab.lab.old_weights import convert_study
from gaic_lab.lab.run_submission import RunSubmission
from gaic_lab.lab.text_checks import check_text
from gaic_lab.search.budget import Budget
from gaic_lab.search.coordinator import Coordinator
from gaic_lab.search.old_trials import adopt_old_trials, review_old_trials
from gaic_lab.search.recorder import TrialRecorder
from gaic_lab.search.search import Search
from gaic_lab.search.teacher import choose_teacher
from gaic_lab.spec.params import names_a_trial
from gaic_lab.spec.settings import SCRATCH, DataSettings
from gaic_lab.spec.study import load_study
from gaic_lab.store.queries import Leaderboard, find_study, leaderboard, study_file
from gaic_lab.store.tables import Study
from gaic_lab.store.workspace import Workspace
from gaic_lab.tricks.loading import TrickLoader


def run_study(
    workspace: Workspace,
    path: Path | None,
    options: Options,
    trials: int | None,
    minutes: float | None,
    began: float,
    *,
    submits: bool,
) -> tuple[Leaderboard, RunSubmission]:
    """Run the study in a file, the study of that name or, with no `path`, the demo.

    `trials` and `minutes` stand in for the file's `search.trials` and `search.minutes`, which count from when the
    caller `began`. Returns the leaderboard, and what writes the last submission if the run `submits`.
    """
    reporter = options.reporter
    if trials is not None and trials < 1:
        raise InputError(f"--trials {trials}: should be at least 1")
    if minutes is not None and not minutes > 0:
        raise InputError(f"--minutes {minutes}: should be above 0")
    if path is None:
        reporter.say(NOTICE)
    path = study_file(workspace, path) if path else write_demo(workspace)
    tricks = TrickLoader(path.parent)
    file = load_study(path, tricks.table)
    total = (trials or file.search.trials) if file.space.dimensions else 1
    minutes = minutes or file.search.minutes
    budget = Budget(began, 60 * (minutes or math.inf))
    submission = RunSubmission(workspace, file.heading.name, reporter, budget, submits, file.search.blend)

    # A pretrained base takes seconds to check and to tokenise for.
    is_slow = not options.scheduler and any(recipe.model.base != SCRATCH for recipe in file.probes())
    with workspace.running(file.heading.name), head_start() if is_slow else nullcontext():
        earlier, digests = earlier_run(workspace, file), input_digests(workspace, file.data_paths)
        data = read_data(file, reporter)
        dataset = data.dataset
        planner = Planner(workspace, tricks, dataset.texts, dataset.split, file.data.only_folds or ())
        with faults_in(path):
            teacher = choose_teacher(file, planner, earlier.teacher if earlier else None)
            recipes = [*file.probes(), planner.recipe(teacher)]
            for recipe in recipes:
                planner.check(recipe)
                planner.identity(recipe.params, teacher, file.seeds)
            check_text(planner, recipes, reporter)
        bases = {recipe.model.base.partition(":")[0] for recipe in recipes if names_a_trial(recipe.model.base)}
        for other in filter(None, [earlier, *(find_study(workspace, name) for name in bases)]):
            convert_study(workspace, other, reporter)
        study = register_study(workspace, file, data, digests, teacher, earlier)

        jobs_a_trial = len(planner.parts) * len(file.seeds)
        # The trial that a study starts with gets all the cores, however few its folds.
        workload = Workload.of(planner, recipes, jobs_a_trial * (file.space.count(total) if file.start is None else 1))
        precision = file.heading.precision
        with open_dispatcher(workspace.artifacts, planner.corpora, options, workload, precision) as dispatcher:
            for line in _introduction(study, file.data, dataset, dispatcher):
                reporter.say(line)
            searched = any(key.startswith(("model.", "pretrain.")) for key in file.space.dimensions)
            dispatcher.lone_pretraining = not searched and len(file.seeds) == 1
            recorder = TrialRecorder(workspace, study, dataset.split)
            adopt_old_trials(planner, recorder)
            review_old_trials(planner, recorder, reporter)
            search = Search(file, planner, recorder, dispatcher, total)
            resumed = search.resume()
            if search.lacking_folds:
                reporter.say(
                    f"{len(search.lacking_folds)} complete trial(s) run the folds that they lack, the best first."
                )
            told = len(search.notices)
            for notice in search.notices:
                reporter.say(notice)
            if keeps_ready := bool(minutes or file.search.blend):
                submission.update()
            in_time = Coordinator(
                recorder,
                dispatcher,
                reporter,
                file.space,
                resumed,
                total=max(file.space.count(total), len(search.trials)),
                finished=sum(trial.state != "running" for trial in search.trials) - len(search.lacking_folds),
                admit=search.admit,
                budget=budget,
                supervise=lambda running: search.supervise(running, budget, reporter) if minutes else running,
                on_whole=submission.update if keeps_ready else lambda: None,
                jobs_a_trial=jobs_a_trial,
            ).run()

    for notice in search.notices[told:]:
        reporter.say(notice)
    if search.used_up:
        reporter.say(f"The space is used up after {len(search.trials)} trial(s).")
    elif not in_time or search.lacking_folds or len(search.trials) < file.space.count(total):
        reporter.say(f"The {minutes:g} minute(s) are up; run the study again to go on from here.")
    elif all(trial.state == "failed" for trial in search.trials):
        raise RunError(f"every trial failed, the last with: {search.trials[-1].failure}")
    return leaderboard(workspace, study.name), submission


def _introduction(study: Study, data: DataSettings, dataset: Dataset, dispatcher: Dispatcher) -> list[str]:
    facts, dev = dataset.report, int(dataset.split.validates.sum()) if data.valid else 0
    counts = {"train": facts["rows"] - dev, "extra": facts["extra_rows"], "dev": dev, "test": facts["test_rows"]}
    parts = [f"{count:,} {kind} rows" for kind, count in counts.items() if count]
    parts += [] if dev else [f"{len(study.folds)} {'own' if data.fold_column else data.split} fold(s)"]
    lines = [f"{study.name}: {', '.join(parts)}; {dispatcher.pool.description}, {dispatcher.precision}"]
    if facts["test_overlap"] is not None:
        lines.append(f"{facts['test_overlap']:.1%} of the test rows share a sentence with train.")
    if dataset.split.between_clusters and not dataset.split.task.matches(dataset.split.labels).any():
        lines.append(
            f"{facts['rows_in_split_components']:,} rows are linked by shared sentences into a group too big for one "
            "fold. Each stays with the commoner of its two sentences; data.columns.group can say otherwise."
        )
    elif dataset.split.between_clusters:
        lines.append(
            f"{facts['rows_in_split_components']:,} rows are linked by shared sentences into a group too big for one "
            "fold. It was split between its clusters of matching sentences; "
            f"{facts['rows_withheld']:,} non-match(es) that touch a fold's clusters do not train that fold's model."
        )
    elif facts["rows_withheld"]:
        kin = "repeat a validation pair" + (" or share its group" if data.columns.group else "")
        lines.append(f"{facts['rows_withheld']:,} row(s) {kin}, and do not train that fold's model.")
    return lines
