"""Draw score against time from the lines that `benchmarks.defaults` prints.

python -m benchmarks.plot_defaults OUT.svg DATA ENTRANT FILE [DATA ENTRANT FILE …]

Each DATA is a panel, and each ENTRANT a line in it. It needs `pip install matplotlib`.
"""

import json
import sys
from itertools import batched
from pathlib import Path

import matplotlib.pyplot as plt

_STYLES = ("o-", "s--", "^:")


def main() -> None:
    out, *rest = sys.argv[1:]
    lines = list(batched(rest, 3))
    panels, entrants = (list(dict.fromkeys(line[n] for line in lines)) for n in (0, 1))
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplot_mosaic([panels], figsize=(3.3 * len(panels), 3.2), layout="constrained", sharex=True)
    drawn = {}
    for data, entrant, file in lines:
        runs = [json.loads(line) for line in Path(file).read_text(encoding="utf-8").splitlines()]
        points = sorted((run["seconds"] / 60, run["hidden"]) for run in runs if "seconds" in run)
        number = entrants.index(entrant)
        (drawn[entrant],) = axes[data].plot(*zip(*points, strict=True), _STYLES[number], color=f"C{number}")
    for data, panel in axes.items():
        panel.set(title=data, xlabel="minutes taken", xlim=(0, None))
        panel.grid(alpha=0.3)
    axes[panels[0]].set_ylabel("score on hidden rows")
    figure.legend(drawn.values(), drawn, loc="outside lower center", ncols=len(drawn), frameon=False)
    figure.savefig(out)


if __name__ == "__main__":
    main()
