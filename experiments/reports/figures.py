"""Charts of stored results."""

import io
import itertools
import textwrap
from collections.abc import Sequence
from typing import get_args

import numpy as np
from matplotlib.figure import Figure

from ...agents.config import Method
from ..config.settings import flatten
from .pages import data_url
from .summaries import Row, summarize
from .tables import trial_title

OUTCOME_COLORS = {"success": "#3b7dbf", "wrong_object": "#f2b98b", "wrong_words": "#e5a3b8", "timeout": "#d5d7dc"}
OUTCOME_COLORS["not known"] = "#f3f4f7"
OTHER_FAILURE = OUTCOME_COLORS["wrong_object"]
NOT_LOSSES = {"format", "step", "total", "gradient_norm", "validation", "initial"}
PANEL_WIDTH = 3.8  # inches. Pages show one panel to a picture, so that a phone draws its letters about 12 pixels high


def to_png(figure: Figure, dpi: int = 130) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=dpi)
    return file.getvalue()


def chart(figure: Figure) -> dict[str, str]:
    """What a page needs to show a figure of one panel."""
    return {"title": figure.axes[0].get_title(), "url": data_url(to_png(figure, dpi=200), "png")}


def by_trial(rows: Sequence[Row]) -> list[list[Row]]:
    trials = dict.fromkeys((row["task"], row["object"]) for row in rows)
    return [[row for row in rows if (row["task"], row["object"]) == trial] for trial in trials]


def score_bars(rows: Sequence[Row]) -> Figure:
    """Of one task and object: a bar for each agent."""
    figure = Figure(figsize=(PANEL_WIDTH, 3), layout="constrained")
    panel, first = figure.subplots(), rows[0]
    are_shares = all(row["normalized"] is not None for row in rows)
    scale = first["demonstrator_reward"] if are_shares else 1
    heights = np.array([row["reward"] for row in rows]) / scale
    errors = np.abs(np.array([row["interval"] for row in rows]).T / scale - heights)
    colors = [f"C{index}" for index in range(len(rows))]
    drawn = panel.bar([row["condition"] for row in rows], heights, yerr=errors, capsize=4, color=colors)
    panel.bar_label(drawn, fmt="%.2f", padding=2)
    if (chance := first["chance_reward"]) is not None:
        panel.axhline(chance / scale, color="0.3", linestyle="--", linewidth=1, label="chance")
        figure.legend(loc="outside lower center", frameon=False)
    panel.set_title(trial_title(first["task"], first["object"]).capitalize(), fontsize=11, parse_math=False)
    panel.spines[["top", "right"]].set_visible(False)
    low, high = panel.get_ylim()
    label = "Reward ÷ demonstrator's" if are_shares else "Reward"
    panel.set(ylim=(min(low, 0), max(high, 1.1)), ylabel=label)
    return figure


def learning_curves(learner: str, rows: Sequence[Row]) -> Figure:
    """A line for each of the learner's losses."""
    figure = Figure(figsize=(PANEL_WIDTH, 3.6), layout="constrained")
    panel = figure.subplots()
    for name in sorted({name for row in rows for name in row} - NOT_LOSSES):
        points = np.array([(row["step"], row[name]) for row in rows if name in row])
        panel.plot(*points.T, label=name.replace("_", " "), linewidth=1.2, marker="." if len(points) < 9 else None)
    panel.set(title=learner, xlabel="Update", ylabel="Loss (nats)", yscale="log")
    panel.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside lower center", ncols=2, columnspacing=1, handlelength=1)
    return figure


def outcome_bars(rows: Sequence[Row]) -> Figure:
    """How each cell's episodes ended, with its seeds as dots and the interval of its reward as a line."""
    summaries = summarize(rows)
    cells, tasks, names = (list(dict.fromkeys(summary[field] for summary in summaries)) for field in range(3))
    narrow = len(tasks) == 1
    labels = [textwrap.fill(cell, 16) if narrow else cell for cell in map(str, cells)]
    bar_height = 0.13 + 0.17 * max(label.count("\n") + 1 for label in labels)
    width, legend_height = (PANEL_WIDTH, 0.9) if narrow else (2.2 + 3.2 * len(tasks), 0.5)
    figure = Figure(figsize=(width, legend_height + len(names) * (0.7 + bar_height * len(cells))), layout="constrained")
    panels = figure.subplots(len(names), len(tasks), sharex=True, sharey=True, squeeze=False)
    legend = {}
    for summary in summaries:
        panel, y = panels[names.index(summary.object), tasks.index(summary.task)], cells.index(summary.cell)
        left = 0.0
        known = summary.failures
        for outcome, share in (
            {"not known": 1.0} if known is None else {"success": 1 - sum(known.values())} | known
        ).items():
            legend[outcome.replace("_", " ")] = panel.barh(
                y, share, 0.7, left, color=OUTCOME_COLORS.get(outcome, OTHER_FAILURE)
            )
            left += share
        if summary.is_rate:  # any other reward has no place on an axis of shares
            (legend["95% interval"],) = panel.plot(summary.interval, [y, y], "k", linewidth=1.2, clip_on=False)
            rewards = list(summary.seeds.values())
            legend["seed"] = panel.scatter(rewards, [y] * len(rewards), 16, "white", edgecolors="black", zorder=3)
            legend["seed"].set_clip_on(False)
        panel.set_title(trial_title(summary.task, summary.object).capitalize(), fontsize=11, parse_math=False)
        panel.set_yticks(range(len(cells)), labels, parse_math=False)
        panel.set(xlim=(0, 1), ylim=(len(cells) - 0.5, -0.5))
        panel.spines[["top", "right"]].set_visible(False)
    scored = {(summary.object, summary.task, summary.cell) for summary in summaries}
    for name, task, cell in itertools.product(names, tasks, cells):
        if (name, task, cell) not in scored:  # or the gap would read as a score of zero
            panel = panels[names.index(name), tasks.index(task)]
            panel.text(0.02, cells.index(cell), "not scored", color="0.45", va="center")
    for panel in panels[-1]:
        panel.set_xlabel("Share of episodes")
    layout = {"ncols": 3, "columnspacing": 0.8, "handlelength": 1} if narrow else {"ncols": 6}
    figure.legend(legend.values(), legend, loc="outside lower center", frameon=False, fontsize=9, **layout)
    return figure


def scaling_measures(rows: Sequence[Row]) -> dict[str, str]:
    """The field of each, by its title."""
    naming = {f"Names a {name} in view": f"held_out.{name}.true_positive_rate" for name in rows[0]["held_out"]}
    return {"Colour-object accuracy": "color_object_accuracy", "CIDEr-D": "cider_d", **naming}


def scaling_curves(rows: Sequence[Row], only: str | None = None) -> Figure:
    """A panel for each measure, or `only` for that title. Lines join the means, and dots are seeds."""
    measures = {title: key for title, key in scaling_measures(rows).items() if only in (None, title)}
    rows, ticks = [dict(flatten(row)) for row in rows], sorted({row["labels"] for row in rows})
    figure = Figure(figsize=(PANEL_WIDTH * len(measures), 3.4), layout="constrained")
    for panel, (title, key) in zip(figure.subplots(1, len(measures), squeeze=False)[0], measures.items(), strict=True):
        for index, method in enumerate(get_args(Method)):
            if points := [(row["labels"], row[key]) for row in rows if row["method"] == method]:
                labels, values = np.array(points, float).T
                counts = np.unique(labels)
                panel.plot(counts, [values[labels == count].mean() for count in counts], f"C{index}", label=method)
                panel.scatter(labels, values, s=14, color=f"C{index}")
        panel.set(title=title, xlabel="Synthetic captions", xscale="log")
        panel.set_xticks(ticks, [f"{count:,}" for count in ticks])
        panel.minorticks_off()
        panel.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(frameon=False)
    return figure
