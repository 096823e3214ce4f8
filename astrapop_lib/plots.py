"""The course's figure style, and the plots that several lessons draw."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from cycler import cycler
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from astrapop_lib.run import Run
from astrapop_lib.storage import replacing

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PINK, SKY, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#777777"
SYSTEM_COLOURS = {"sft": GREY, "ppo": ORANGE, "dpo": BLUE, "cpo": GREEN}
TITLES = {"presidents": "presidents (real)", "voices": "voices (model-written)"}


def use_style() -> None:
    plt.rcParams.update(
        {
            "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, PINK, SKY, GREY]),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlesize": 10,
            "figure.constrained_layout.use": True,
            "figure.dpi": 100,
            "font.size": 9,
            "image.cmap": "cividis",
            "legend.frameon": False,
            "text.parse_math": False,  # a name with dollar signs is not a formula
        }
    )


def panels(count: int = 1, height: float = 3, **options: Any) -> tuple[Figure, Any]:
    """A row of axes; one axes alone if `count` is 1."""
    return plt.subplots(1, count, figsize=(6.5 if count == 1 else 9.5, height), **options)


def title(collection: object) -> str:
    return TITLES.get(str(collection), str(collection))


def per_collection(
    table: pd.DataFrame, column: str, height: float = 3, **options: Any
) -> tuple[Figure, list[tuple[Any, pd.DataFrame]]]:
    """A titled panel for each collection that `column` names, with that collection's rows."""
    groups = table.groupby(column)
    figure, (row,) = panels(groups.ngroups, height, squeeze=False, **options)
    for axes, (name, _) in zip(row, groups, strict=True):
        axes.set_title(title(name))
    return figure, [(axes, rows) for axes, (_, rows) in zip(row, groups, strict=True)]


def save(figure: Figure, run: Run, name: str) -> None:
    """Keep a copy in the run folder, from where `make publish` takes it."""
    (run.folder / "figures").mkdir(exist_ok=True)
    with replacing(run.folder / "figures" / f"{name}.png") as partial:
        figure.savefig(partial, dpi=130)


def diagram(*steps: str) -> None:
    """Boxes joined by arrows. A step that begins with `*` is what the lesson builds."""
    _, axes = plt.subplots(figsize=(9.5, 0.95))
    axes.set(xlim=(-0.5, len(steps) - 0.5), ylim=(-1, 1))
    axes.axis("off")
    boxes = []
    for x, step in enumerate(steps):
        face, edge = ("#DCEEF9", BLUE) if step.startswith("*") else ("#F3F3F3", GREY)
        style = {"boxstyle": "round,pad=0.6", "facecolor": face, "edgecolor": edge}
        boxes.append(axes.text(x, 0, step.lstrip("*"), ha="center", va="center", bbox=style))
    for x, (start, end) in enumerate(zip(boxes, boxes[1:], strict=False)):
        arrow = {"arrowstyle": "-|>", "color": GREY, "patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
        axes.annotate("", (x + 1, 0), (x, 0), arrowprops=arrow)


def curves(history: pd.DataFrame, columns: Sequence[str], unit: str = "update") -> Figure:
    """One panel per column: training batches as a line, validation authors as dots."""
    figure, row = panels(len(columns), 2.7, squeeze=False)
    for axes, column in zip(row[0], columns, strict=True):
        train, valid = (history[history["split"] == split].dropna(subset=column) for split in ("train", "valid"))
        if len(train):
            smooth = train[column].rolling(max(len(train) // 12, 1), center=True, min_periods=1).mean()
            axes.plot(train["step"], train[column], color=BLUE, alpha=0.2)
            axes.plot(train["step"], smooth, color=BLUE, label="training")
        if len(valid):
            axes.plot(valid["step"], valid[column], "o--", color=ORANGE, label="validation")
        axes.set(title=column, xlabel=unit)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    row[0][0].legend()
    return figure


def health(histories: Mapping[str, pd.DataFrame]) -> Figure:
    """The reward on validation authors, beside three signs of text going bad."""
    figure, row = panels(4, 2.7)
    for axes, column in zip(row, ["reward", "length", "stop rate", "repetition"], strict=True):
        for system, history in histories.items():
            valid = history[history["split"] == "valid"]
            axes.plot(
                valid["step"] / valid["step"].max(), valid[column], "o-", color=SYSTEM_COLOURS[system], label=system
            )
        axes.set(title=column, xlabel="share of training")
    row[1].set_ylim(0, 1.3 * row[1].get_ylim()[1])
    row[2].set_ylim(0, 1.05)
    row[3].set_ylim(0, max(0.2, row[3].get_ylim()[1]))
    row[0].legend()
    return figure


def gains(results: pd.DataFrame) -> Figure:
    """Each optimised system's gain in joint over SFT, with its 95% interval, under both judges."""
    systems = [system for system in SYSTEM_COLOURS if system != "sft"]
    figure, row = per_collection(results, "test_set", sharex=True)
    for axes, table in row:
        for shift, judge, colour, marker in [(-0.14, "independent", BLUE, "o"), (0.14, "reward", ORANGE, "s")]:
            scores = table[table["judge"] == judge].set_index("system")
            y, shown = np.arange(len(systems)) + shift, scores.loc[systems]
            axes.hlines(y, shown["gain_low"], shown["gain_high"], color=colour)
            axes.plot(shown["joint"] - scores["joint"]["sft"], y, marker, color=colour, label=f"{judge} judge")
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_yticks(range(len(systems)), [system.upper() for system in systems])
        axes.set(xlabel="gain in joint over SFT, with 95% interval", ylim=(len(systems) - 0.5, -0.5))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def style_and_meaning(results: pd.DataFrame, systems: Sequence[str]) -> Figure:
    """A point for each system, under the independent judge. One named "X, best of N" is an arrow's end from X."""
    figure, row = per_collection(results[results["judge"] == "independent"], "test_set", 3.2)
    for axes, table in row:
        points = table.set_index("system")[["sbert", "toward"]]
        spare = itertools.cycle([PINK, RED, SKY, "black", ORANGE, BLUE, GREEN])
        for system, marker in zip(systems, itertools.cycle("Xos^DvP*"), strict=False):
            colour, start = SYSTEM_COLOURS.get(system) or next(spare), points.loc[[system]].to_numpy()[0]
            axes.scatter(*start, s=50, marker=marker, color=colour, label=system)
            for end in points[points.index.str.startswith(f"{system}, best of")].to_numpy():
                axes.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": colour})
                axes.update_datalim([end])
        axes.set(xlabel="meaning (SBERT)", ylabel="style (toward, independent judge)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    return figure
