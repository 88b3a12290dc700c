"""Why the validation score and the public score may differ."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from gaic_lab.analysis.drift import Drift, PairTraits
from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.analysis.selection import Answering, best_entry
from gaic_lab.analysis.slices import Slice, Slicer
from gaic_lab.data.study_files import LateFile, StudyReader
from gaic_lab.data.texts import Texts
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Reporter
from gaic_lab.lab.browse import TrialName
from gaic_lab.lab.freshness import StudyNow
from gaic_lab.lab.late_file import read_late
from gaic_lab.lab.study_rows import open_study
from gaic_lab.store.queries import find_trial, leaderboard
from gaic_lab.store.tables import Study, Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.measures import ranks

__all__ = ["Checked", "Slice", "check", "check_study"]


@dataclass(frozen=True)
class Checked:
    """The test file against the train file, and a trial's scores by slice."""

    study: Study
    drift: Drift | None
    """None without a test file."""
    trial: Trial | None
    """None while nothing has run."""
    slices: list[Slice]

    def record(self) -> dict[str, Any]:
        scores = {"trial": self.trial and self.trial.number, "slices": list(map(asdict, self.slices))}
        return {"drift": self.drift and self.drift.record(), "metric": self.study.metric_name, **scores}


def check(
    workspace: Workspace, name: str, trial: TrialName, by: Sequence[str], late: LateFile | None, reporter: Reporter
) -> Checked:
    """Check the study's test file, or a `late` one. `by` names further columns of the train file to slice by."""
    study = open_study(workspace, name, reporter)
    texts = workspace.artifacts.texts(study.data_key)
    if late:
        texts = texts.with_test(Texts.gather([], read_late(workspace, study, late, reporter)[0]))
    found = None if trial is None else find_trial(workspace, study, trial)
    if found and found.data.split_key != study.data.split_key:
        raise InputError(f"trial {found.name} ran on other data or folds than the study {study.name!r} has now")
    return check_study(workspace, study, texts, found, {column: _cells(workspace, study, column) for column in by})


def check_study(
    workspace: Workspace, study: Study, texts: Texts, trial: Trial | None, columns: dict[str, list[str]]
) -> Checked:
    """With no `trial`, the slices are those of the best trial or reference."""
    split, metric = workspace.artifacts.split(study.data_key), study.metric
    traits = PairTraits(texts, split)
    drift, likeness = traits.drift() if texts.test_rows else (None, None)
    if trial is None:
        with suppress(InputError):
            board = leaderboard(workspace, study.name)
            trial = best_entry(workspace, board, blends=False, test=Answering.NOTHING).best_single
    if trial is None:
        return Checked(study, drift, None, [])
    valid, test = traits.valid, traits.test
    slicer = Slicer(OutOfFold.load(workspace.artifacts, trial, split), metric, valid)
    slices = slicer.by_quarter("tokens in a pair", traits.lengths(valid), traits.lengths(test))
    slices += slicer.by_quarter("tokens shared", traits.overlaps(valid), traits.overlaps(test), ".0%")
    if likeness is not None:
        slices += slicer.by_quarter("likeness to the test", ranks(likeness), form=".0%")
    for name, cells in columns.items():
        slices += slicer.by_cells(name, [cells[row] for row in valid.tolist()])
    return Checked(study, drift, trial, slices)


def _cells(workspace: Workspace, study: Study, column: str) -> list[str]:
    """The labelled rows' cells in a column of the train file. It is read in the role of their group."""
    file, read = StudyNow(workspace, study).file, study.data.report["columns"]
    roles = {role: read[role] for role in ("a", "b", "label")}
    roles["group"] = int(column) if column.isdecimal() else column
    data = file.data.model_copy(update={"columns": file.data.columns.model_copy(update=roles)})
    try:
        return StudyReader(data, file.folder, file.search.metric).labelled().cells("group")
    except InputError as error:
        raise InputError(str(error).replace("data.columns.group", "--by")) from None
