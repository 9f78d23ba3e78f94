"""Small line charts for the docs. The same runs give the same file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.datasets import Array
from benchmarks.prediction.contestants import Run
from benchmarks.report import DOCS

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = {
    "ecd": "#0072b2",
    "ecd-paper": "#56b4e9",
    "ht": "#000000",
    "MOA ARF": "#d55e00",
    "River ARF": "#e69f00",
    "MOA RCD": "#009e73",
}
# The tree is dotted and on top, since ecd-paper often runs along the very same line.
EMPHASIS: dict[str, dict[str, Any]] = {
    "ecd": {"linewidth": 2, "zorder": 3},
    "ht": {"linestyle": ":", "zorder": 4},
}


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    lines: Mapping[str, tuple[Array, Array]]


def over_time(title: str, runs: Mapping[str, Run], block: int) -> Panel:
    """Return the accuracy in each block of readings, drawn at the block's end."""
    means = {name: 100 * run.hits.reshape(-1, block).mean(axis=1) for name, run in runs.items()}
    lines = {name: (block * np.arange(1, len(y) + 1), y) for name, y in means.items()}
    return Panel(title, f"Readings, in blocks of {block:,}", lines)


def draw(name: str, *panels: Panel) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ecd", "font.size": 9}):
        figure = Figure((7.5, 1.0 + 2.0 * len(panels)), layout="constrained")
        for axes, panel in zip(
            figure.subplots(len(panels), squeeze=False).flat, panels, strict=True
        ):
            for label, (x, y) in panel.lines.items():
                style: dict[str, Any] = {"color": COLOURS[label], "linewidth": 1.1}
                axes.plot(x, y, label=label, **style | EMPHASIS.get(label, {}))
            axes.set(title=panel.title, xlabel=panel.x_label, ylabel="Accuracy (%)")
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(axis="y", alpha=0.3)
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        (DOCS / "figures").mkdir(exist_ok=True)
        figure.savefig(DOCS / "figures" / f"{name}.svg", metadata={"Date": None, "Creator": None})
