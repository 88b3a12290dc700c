"""Shipping a trial or a blend as a folder that predicts alone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from gaic_lab.analysis.blend import Method
from gaic_lab.analysis.selection import Answering, Selection, choose
from gaic_lab.data.text_loss import TextLoss
from gaic_lab.data.texts import Texts
from gaic_lab.data.train_kind import TrainKind
from gaic_lab.errors import InputError, faults_in
from gaic_lab.execution.options import Options, Reporter
from gaic_lab.files import filled_whole
from gaic_lab.inference.stored_model import ModelDescription, read_description
from gaic_lab.lab.browse import TrialName
from gaic_lab.lab.freshness import StudyNow
from gaic_lab.lab.model_card import Shipped
from gaic_lab.lab.models import NeededModels
from gaic_lab.lab.predict_input import TrainFacts
from gaic_lab.lab.ship_checks import FolderCheck, pairs_of, try_program
from gaic_lab.runtime.manifest import Manifest, Member
from gaic_lab.runtime.mix import Mix
from gaic_lab.shipping.folder import CHECKSUMS, FolderWriter, check_place, checksums, files_of
from gaic_lab.spec.params import tricks_on
from gaic_lab.store.queries import Leaderboard, find_trial, leaderboard
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace

_SAMPLE_PAIRS = 300
_SCALE_POINTS = 2001
_NOTABLE_LOSS = 0.002

ModelKeys = dict[str, str]
"""The key of each of a trial's stored models, by the name of its file in the folder."""


def ship(
    workspace: Workspace,
    name: str,
    trials: Sequence[TrialName],
    out: Path,
    options: Options,
    *,
    blend: Method | None = None,
    int8: bool = False,
    refit: bool = False,
) -> Shipped:
    """Ship the best neural trial among `trials` (by default, among all), or their `blend`, to the folder `out`.

    The folder holds every fold's model or, with `refit`, models that were trained again on every labelled row.
    """
    board, reporter, artifacts = leaderboard(workspace, name), options.reporter, workspace.artifacts
    if out.resolve().is_relative_to(workspace.database.parent.resolve()):
        raise InputError(f"{out}: that is inside the workspace's database; name another folder")
    check_place(out)
    (now := StudyNow(workspace, board.study)).require(["train"], reporter)
    named = [find_trial(workspace, board.study, one) for one in trials]
    selection = _shippable(workspace, board, named, blend, NeededModels(workspace, refit=refit), reporter)
    members = [trial for trial, _ in selection.members]

    # A refit has no rows to be scored on, so the loss to int8 is measured on the folds' models.
    needed, with_folds = NeededModels(workspace, refit=refit), int8 or not refit
    folds = [{_file(one, f"fold{own.fold}", own.seed): own.job for own in one.fold_results} for one in members]
    shipped = [_refits(needed, trial) for trial in members] if refit else folds
    if with_folds:
        for trial, keys in zip(members, folds, strict=True):
            needed.add(trial, keys.values())
    with needed.ready(options):
        texts = artifacts.texts(board.study.data_key)
        descriptions = [read_description(artifacts.weights_path(next(iter(keys.values())))) for keys in shipped]

    sample = pairs_of(some := texts.train_sample(_SAMPLE_PAIRS), np.arange(some.test_rows))
    with filled_whole(out) as folder:
        writer = FolderWriter(folder, _manifest(now, selection, texts, descriptions), sample, int8=int8)
        check, loss = FolderCheck(folder, artifacts, selection, texts), None

        def written(trial: Trial, keys: ModelKeys) -> Member:
            reporter.say(f"Writing {len(keys)} model(s) of trial {trial.name} as ONNX.")
            with faults_in(f"trial {trial.name} cannot ship"):
                return writer.add(trial.name, {name: artifacts.weights_path(key) for name, key in keys.items()})

        own = list(map(written, members, shipped))
        if with_folds:
            whole = list(map(written, members, folds)) if refit else own
            by_fold = {
                fold: writer.manifest(_of_fold(members, whole, fold), as_trained=True) for fold in selection.folds
            }
            loss = check.out_of_fold(by_fold, reporter, scores=int8)
            for member in whole if refit else ():
                writer.remove(member)
        scored_rows = check.rows
        check.test_rows(writer.manifest(own, as_trained=True), [list(keys.values()) for keys in shipped])
        writer.finish(own)
        result = Shipped(
            folder=out,
            selection=selection,
            manifest=writer.manifest(own),
            trained_length=min(description.trained_length for description in descriptions),
            refit=refit,
            int8_loss=loss,
            scored_rows=scored_rows,
            checked_rows=check.rows,
            largest_difference=check.largest_difference,
            size=sum(path.stat().st_size for path in files_of(folder)),
            latency=try_program(folder, sample),
        )
        (folder / "README.md").write_text(result.card(), encoding="utf-8")
        (folder / CHECKSUMS).write_bytes(checksums(folder).encode())
        check_place(out)  # What has been put there in the meantime must not be replaced either.
    if loss and loss > _NOTABLE_LOSS * board.study.task.unit(board.metric):
        reporter.warn(f"int8 loses {loss:.4f} of {board.metric.label} here; without --int8, nothing is lost.")
    return result


def _file(trial: Trial, part: str, seed: int) -> str:
    return f"models/trial{trial.name}-{part}-seed{seed}.onnx"


def _refits(needed: NeededModels, trial: Trial) -> ModelKeys:
    keys = needed.add_refit(trial, weights=True)
    return {_file(trial, "refit", seed): key for seed, key in zip(trial.seeds, keys, strict=True)}


def _of_fold(trials: list[Trial], members: list[Member], fold: int) -> list[Member]:
    files = ([_file(trial, f"fold{fold}", seed) for seed in trial.seeds] for trial in trials)
    return [replace(member, models=own) for member, own in zip(members, files, strict=True)]


def _why_not(trial: Trial) -> str:
    """Why a trial that has no recipe cannot ship."""
    if trial.is_external:
        return f"trial {trial.name} was {'imported' if trial.origin == 'import' else 'tracked'} without a model"
    if trial.origin == "trees":
        return "the trees need all of the study's pairs for their features"
    return f"the {trial.name} reference is fitted anew for each file"


def _shippable(
    workspace: Workspace,
    board: Leaderboard,
    named: list[Trial],
    method: Method | None,
    needed: NeededModels,
    reporter: Reporter,
) -> Selection:
    """What to ship. Whatever would have been in it, and cannot be, is named."""
    distil = f"`gaic-lab study distil {board.study.name}{' --trial ' * bool(named)}{','.join(t.name for t in named)}`"
    way_out = f"{distil} trains one model that learns from them all, and that can ship"
    if reasons := [_why_not(trial) for trial in named if not trial.has_recipe]:
        raise InputError(f"that cannot ship: {'; '.join(reasons)}. {way_out}")
    neural = replace(board, trials=[trial for trial in board.trials if trial.has_recipe])
    if not named and not neural.complete:
        raise InputError(f"the study {board.study.name!r} has no complete neural trial to ship. {way_out}")
    selection = choose(workspace, neural, named, method, test=Answering.NOTHING, obstacle=needed.obstacle)
    for warning in selection.warnings:
        reporter.warn(warning)
    if not named and not any("distillation" in tricks_on(trial.params) for trial, _ in selection.members):
        with suppress(InputError):
            best, metric = choose(workspace, board, [], method, references=True), board.metric
            reasons = [_why_not(trial) for trial, _ in best.members if not trial.has_recipe]
            if reasons and metric.sign * (best.score - selection.score) > 0:
                scores = f"{metric.label} {best.score:.5f} against {selection.score:.5f}"
                reporter.warn(f"What cannot ship would score better ({scores}): {'; '.join(reasons)}. {way_out}.")
    return selection


def _manifest(now: StudyNow, selection: Selection, texts: Texts, models: list[ModelDescription]) -> Manifest:
    """The folder's manifest, but for its readings and its members. `models` describes one of each member's."""
    study, blend, data, mix = selection.study, selection.blend, now.file.data, Mix(np.ones(1))
    if blend:  # A lone pair has no others to be ranked among, so it is ranked among the out-of-fold predictions.
        shares = np.linspace(0, 1, _SCALE_POINTS)
        mix = blend.fitted.mix(blend.scales and [np.quantile(own, shares) for own in blend.scales])
    kind, corpus = TrainKind.of(now.train_sample), models[0].tokenise(texts.train_sample())
    columns = data.columns.model_dump(include={"a", "b", "id"}, exclude_none=True)
    unknown = TextLoss.of(corpus, corpus.pairs).unknown
    facts = TrainFacts(study.task.record(), study.metric_name, kind, unknown, columns, data.encoding, data.tokens)
    ids = kind.id_pattern if data.tokens is None and texts.are_ids else None
    task, threshold = study.task, selection.threshold
    return Manifest([], [], mix, task.link, list(task.words), study.metric.hard, threshold, ids, asdict(facts))
