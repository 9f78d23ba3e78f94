"""Table 1 and Figure 1 of Jaber et al., redone: python -m benchmarks.dacc. See docs/papers.md."""

import argparse
import csv
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import agent
from benchmarks.datasets import Array, feature_names
from benchmarks.report import DOCS, print_table

FIGURE = DOCS / "figures" / "dacc-deletion-size.svg"
# The paper's number of streams for STAGGER and FLORA, and enough to tell a gap from chance.
INSTANCES, MANY_INSTANCES = 10, 200

COLUMNS: dict[str, dict[str, Any]] = {
    "DACC": {"method": "dacc"},
    "CDC 0.8": {"method": "cdc", "deletion_threshold": 0.8},
    "CDC 0.7": {"method": "cdc", "deletion_threshold": 0.7},
    "CDC 0.6": {"method": "cdc", "deletion_threshold": 0.6},
    # A lone member that is never replaced.
    "One tree": {"method": "cdc", "deletion_threshold": 0, "members": 1},
}
SAMPLED_COLUMNS = ("DACC", "One tree")
TABLE_1 = {
    "Circle": (6.92, 35.66, 8.09, 8.73, 12.56),
    "Line": (3.72, 8.12, 4.64, 7.01, 10.52),
    "Boolean": (2.75, 3.85, 4.17, 4.47, 17.63),
    "SineH": (13.0, 47.81, 20.66, 13.26, 21.25),
    "SineV": (4.32, 7.98, 5.15, 5.85, 11.08),
    "Plane": (20.87, 20.55, 18.01, 19.95, 27.23),
    "STAGGER": (14.33, 16.08, 17.75, 20.25, 32.52),
    "FLORA-M": (5.34, 10.19, 6.32, 6.02, 16),
    "FLORA-S": (7.7, 12.46, 9.21, 9, 18.9),
}
GENERATED = ("STAGGER", "FLORA-M", "FLORA-S")
FIGURE_PROBLEMS = ("Line", "SineH", "Circle")
FIGURE_MEMBERS = (10, 20, 30)


@dataclass(frozen=True)
class Stream:
    values: Array
    labels: Array
    is_nominal: bool = False


def minku(data: Path, problem: str) -> list[Stream]:
    """Return a problem's nine streams: three severities of drift at three speeds."""
    streams = []
    for severity, speed in np.ndindex(3, 3):
        name = f"{problem.lower()}-severity{severity + 1}-speed{speed + 1}.csv"
        with (data / "minku" / name).open() as file:
            table = np.array(list(csv.reader(file))[1:])
        is_nominal = problem == "Boolean"
        values = table[:, :-1].astype(object if is_nominal else float)
        streams.append(Stream(values, table[:, -1], is_nominal))
    return streams


def stagger(seed: int) -> Stream:
    """Return the three concepts of Schlimmer and Granger, for 40 examples each."""
    rng = np.random.default_rng(seed)
    size = rng.choice(["small", "medium", "large"], 120)
    colour = rng.choice(["red", "green", "blue"], 120)
    shape = rng.choice(["square", "circle", "triangle"], 120)
    concepts = [
        (size == "small") & (colour == "red"),
        (colour == "green") | (shape == "circle"),
        size != "small",
    ]
    labels = np.choose(np.arange(120) // 40, concepts)
    return Stream(np.column_stack([size, colour, shape]), labels, is_nominal=True)


def flora(seed: int, drift_length: int) -> Stream:
    """Return 500 examples after Widmer and Kubat. From the 100th, a second concept takes over."""
    rng = np.random.default_rng(seed)
    bits = rng.random((6, 500)) < 0.5
    first, second = bits[0] & bits[1], (bits[2] & bits[3]) | (bits[4] & bits[5])
    has_drifted = rng.random(500) < (np.arange(500) - 100) / drift_length
    return Stream(bits.T.astype(float), np.where(has_drifted, second, first))


def problem(data: Path, name: str, instances: int = INSTANCES) -> tuple[list[Stream], int]:
    """Return a problem's streams, and the number that the paper takes for both N and tau."""
    if name == "STAGGER":
        return [stagger(seed) for seed in range(instances)], 10
    if name.startswith("FLORA"):
        return [flora(seed, 100 if name == "FLORA-M" else 200) for seed in range(instances)], 10
    return minku(data, name), 20


def mean_error(streams: list[Stream], **settings: Any) -> float:
    """Return the test-then-train error in percent. The first example counts as an error."""
    errors = []
    for stream in streams:
        features = feature_names(stream.values)
        model = agent.Model(features, nominal=features if stream.is_nominal else (), **settings)
        labels = np.unique(stream.labels, return_inverse=True)[1].astype(str)
        errors.append(np.mean(model.step_many(stream.values, labels).prediction != labels))
    return 100 * float(np.mean(errors))


def table_rows(data: Path) -> Iterator[list[str]]:
    for name, published in TABLE_1.items():
        streams, size = problem(data, name)
        shared = {"members": size, "maturity": size}
        ours = [mean_error(streams, **shared | settings) for settings in COLUMNS.values()]
        cells = [f"{error:.2f} ({paper:.2f})" for error, paper in zip(ours, published, strict=True)]
        yield [name, *cells]


def sampling_rows(data: Path) -> Iterator[list[str]]:
    """Yield the mean over many streams, and how far a mean of the paper's few strays by chance."""
    for name in GENERATED:
        streams, size = problem(data, name, MANY_INSTANCES)
        published = dict(zip(COLUMNS, TABLE_1[name], strict=True))
        cells = []
        for column in SAMPLED_COLUMNS:
            settings = {"members": size, "maturity": size} | COLUMNS[column]
            errors = [mean_error([stream], **settings) for stream in streams]
            standard_error = np.std(errors, ddof=1) / np.sqrt(INSTANCES)
            cells.append(f"{np.mean(errors):.2f} ({published[column]:.2f} ± {standard_error:.2f})")
        yield [name, *cells]


def draw(data: Path, path: Path) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    # Text stays text and ids are fixed, so the file is small and the same on every run.
    mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "dacc", "font.size": 9})
    figure = Figure(figsize=(8, 2.8), layout="constrained")
    for axes, name in zip(figure.subplots(1, 3), FIGURE_PROBLEMS, strict=True):
        streams = minku(data, name)
        for members, marker in zip(FIGURE_MEMBERS, "os^", strict=True):
            sizes = [1, *(round(members * quarters / 4) for quarters in (1, 2, 3, 4))]
            errors = [
                mean_error(streams, method="dacc", members=members, deletion_size=size)
                for size in sizes
            ]
            axes.plot(
                ["1", "N/4", "N/2", "3N/4", "N"], errors, marker=marker, label=f"N = {members}"
            )
        axes.set(title=name, xlabel="Deletion size")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Mean error (%)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figure", type=Path, default=FIGURE, help="where to draw Figure 1")
    args = parser.parse_args()
    data = Path(os.environ.get("ECD_DATA", ""))
    if not (data / "minku").is_dir():
        parser.error("set ECD_DATA to the directory that holds minku/. See docs/papers.md.")
    print("Mean error in %, with the paper's in brackets.\n")
    print_table(["Problem", *COLUMNS], table_rows(data))
    print(f"\nOver {MANY_INSTANCES} streams. ± is the standard error of a mean of {INSTANCES}.\n")
    print_table(["Problem", *SAMPLED_COLUMNS], sampling_rows(data))
    print("\nThe paper's CAR, IRIS and COLD streams are not available.")
    draw(data, args.figure)
    print(f"Figure 1 is in {args.figure}.")


if __name__ == "__main__":
    main()
