"""What was shipped, in words: for the user, and as the folder's README."""

import json
import os
import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gaic_lab.analysis.selection import Selection
from gaic_lab.display import size
from gaic_lab.lab.ship_checks import Latency
from gaic_lab.runtime.manifest import FORMAT, Manifest
from gaic_lab.runtime.vocabulary import MAX_CHARACTERS
from gaic_lab.spec.params import tricks_on
from gaic_lab.spec.settings import SCRATCH
from gaic_lab.store.tables import Trial


@dataclass(frozen=True, kw_only=True)
class Shipped:
    """A folder that has been written and checked."""

    folder: Path
    selection: Selection
    manifest: Manifest
    trained_length: int
    refit: bool
    int8_loss: float | None
    """The score that int8 has lost on `scored_rows` rows, out of fold. It is None for a folder in fp32."""
    scored_rows: int
    checked_rows: int
    largest_difference: float
    """The most by which a member's prediction for one of the `checked_rows` differs from its trial's own."""
    size: int
    latency: Latency

    @property
    def score(self) -> float:
        """The score in cross-validation, less what int8 has lost. What it seems to gain is luck."""
        return self.selection.score - self.selection.study.metric.sign * max(self.int8_loss or 0, 0)

    def record(self) -> dict[str, Any]:
        selection = self.selection
        return {
            "folder": str(self.folder),
            "method": selection.blend.method if selection.blend else "trial",
            "members": [{"trial": trial.full_name, "weight": weight} for trial, weight in selection.members],
            "refit": self.refit,
            "metric": selection.study.metric_name,
            "score": self.score,
            "int8_loss": self.int8_loss,
            "threshold": selection.threshold,
            "largest_difference": self.largest_difference if self.checked_rows else None,
            "bytes": self.size,
            "median_ms": self.latency.median,
            "p99_ms": self.latency.p99,
        }

    def summary(self) -> list[str]:
        members, models = self.selection.members, sum(len(member.models) for member in self.manifest.members)
        made_of = ", ".join(f"trial {one.name}" + f" × {weight:.2f}" * bool(members[1:]) for one, weight in members)
        kind = f"{'refitted ' * self.refit}{'fp32' if self.int8_loss is None else 'int8'}"
        return [
            f"Wrote {self.folder}: {made_of}, as {models} {kind} model(s), {size(self.size)}.",
            *self._measurements(),
            f"Try it with: python {self.folder / 'predict.py'} < PAIRS.tsv",
        ]

    def _measurements(self) -> list[str]:
        label, latency = self.selection.study.metric.label, self.latency
        score = f"{'Cross-fitted' if self.selection.blend else 'Cross-validated'} {label} {self.score:.5f}."
        if self.refit:
            score += " That is the score of the folds' models; a refit has none of its own."
        if self.int8_loss is not None:
            change = f"That is {self.int8_loss:.5f} worse than in fp32" if self.int8_loss > 0 else "int8 loses nothing"
            score += f" {change}, measured on {self.scored_rows:,} rows out of fold."
        checked = f"On {self.checked_rows:,} rows, it differs from the trials' own predictions by at most"
        return [
            score,
            *[f"{checked} {self.largest_difference:.1g}."] * bool(self.checked_rows),
            f"One pair takes {latency.median:.2g} ms, tokenising included; 99 % take under {latency.p99:.2g} ms.",
        ]

    def card(self) -> str:
        """The folder's README."""
        selection, manifest = self.selection, self.manifest
        rows = (
            f"| {trial.name} | {weight:.3f} | {len(member.models)} | {_model(trial)} | {_tricks(trial)} |"
            for (trial, weight), member in zip(selection.members, manifest.members, strict=True)
        )
        template = Path(__file__).parent / "templates" / "card.txt"
        return template.read_text(encoding="utf-8").format(
            study=selection.study.name,
            answer=self._answer(),
            models="refitted on every labelled row" if self.refit else "one for each fold and seed",
            precision="fp32" if self.int8_loss is None else "int8",
            blend=f"The trials are blended by `{selection.blend.method}`." if selection.blend else "",
            members="\n".join(rows),
            rows=f"{selection.study.data.report['rows']:,}",
            measurements="\n".join(f"- {line}" for line in self._measurements()),
            size=size(self.size),
            machine=f"{platform.system()} {platform.machine()} with {os.cpu_count()} cores",
            max_length=manifest.max_length,
            trained_length=self.trained_length,
            characters=f"{MAX_CHARACTERS:,}",
            format=FORMAT,
            release=version("gaic-lab"),
            python=".".join(platform.python_version_tuple()[:2]),
        )

    def _answer(self) -> str:
        manifest = self.manifest
        labels = [_quoted(label) for label in manifest.labels]
        if manifest.threshold is not None:
            return f"{labels[1]} where the chance of a match is above {manifest.threshold:.4f}, and else {labels[0]}"
        if manifest.link.kind == "softmax":
            return f"{'the likeliest' if manifest.wants_labels else 'the chance of each'} of {', '.join(labels)}"
        if manifest.link.kind == "clip":
            return f"a grade from {manifest.link.low:g} to {manifest.link.high:g}"
        return "a score from 0 to 1 that ranks matches higher" if manifest.mix.scales else "the chance of a match"


def _quoted(text: str) -> str:
    """A user's text, which Markdown shows as it is."""
    return "`" + json.dumps(text, ensure_ascii=False).replace("`", "\\u0060").replace("|", "\\u007c") + "`"


def _model(trial: Trial) -> str:
    params, base = trial.params, trial.params["model.base"]
    if base == SCRATCH:
        return f"{params['model.architecture']}, {params['model.layers']}×{params['model.hidden']}, from scratch"
    name = Path(base).name if Path(base).is_absolute() or base.startswith(".") else base
    return _quoted(name) + (f", {params['model.layers']} layers" if "model.layers" in params else "")


def _tricks(trial: Trial) -> str:
    return ", ".join(tricks_on(trial.params)) or "none"
