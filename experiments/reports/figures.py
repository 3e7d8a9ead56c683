"""Charts of stored results."""

import io
import itertools
from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np
from matplotlib.figure import Figure

from ...agents.config import Method
from ..config.settings import flatten
from .summaries import Row, summarize
from .tables import trial_title

OUTCOME_COLORS = {"success": "#3b7dbf", "wrong_object": "#f2b98b", "wrong_words": "#e5a3b8", "timeout": "#d5d7dc"}
OTHER_FAILURE = OUTCOME_COLORS["wrong_object"]


def to_png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=130)
    return file.getvalue()


def score_bars(rows: Sequence[Row]) -> Figure:
    """A panel for each task and object, and in it a bar for each agent."""
    trials = list(dict.fromkeys((row["task"], row["object"]) for row in rows))
    figure = Figure(figsize=(2.6 * len(trials) + 0.6, 3.3), layout="constrained")
    panels = figure.subplots(1, len(trials), sharey=True, squeeze=False)[0]
    legend = {}
    for panel, (task, name) in zip(panels, trials, strict=True):
        bars = [row for row in rows if (row["task"], row["object"]) == (task, name)]
        scale = bars[0]["demonstrator_reward"] or 1
        heights = np.array([row["reward"] for row in bars]) / scale
        errors = np.abs(np.array([row["interval"] for row in bars]).T / scale - heights)
        colors = [f"C{index}" for index in range(len(bars))]
        drawn = panel.bar([row["condition"] for row in bars], heights, yerr=errors, capsize=4, color=colors)
        panel.bar_label(drawn, fmt="%.2f", padding=2)
        if (chance := bars[0]["chance_reward"]) is not None:
            legend["chance"] = panel.axhline(chance / scale, color="0.3", linestyle="--", linewidth=1)
        panel.set_title(trial_title(task, name).capitalize(), fontsize=11, parse_math=False)
        panel.spines[["top", "right"]].set_visible(False)
    low, high = panels[0].get_ylim()
    label = "Reward ÷ scripted demonstrator's" if rows[0]["demonstrator_reward"] else "Reward"
    panels[0].set(ylim=(min(low, 0), max(high, 1.1)), ylabel=label)
    figure.legend(legend.values(), legend, loc="outside lower center", frameon=False)
    return figure


def learning_curves(curves: Mapping[str, Sequence[Row]]) -> Figure:
    """A panel for each learner, and in it a line for each of its losses."""
    figure = Figure(figsize=(3.7 * len(curves), 3.6), layout="constrained")
    panels = figure.subplots(1, len(curves), squeeze=False)[0]
    for panel, (learner, rows) in zip(panels, curves.items(), strict=True):
        names = {name for row in rows for name in row} - {
            "format",
            "step",
            "total",
            "gradient_norm",
            "validation",
            "initial",
        }
        for name in sorted(names):
            points = np.array([(row["step"], row[name]) for row in rows if name in row])
            panel.plot(
                *points.T,
                label=name.replace("_", " "),
                linewidth=1.2,
                marker="." if len(points) < 9 else None,
            )
        panel.set(title=learner, xlabel="Update", yscale="log")
        panel.spines[["top", "right"]].set_visible(False)
        panel.legend(fontsize=8, frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2)
    panels[0].set_ylabel("Loss (nats)")
    return figure


def outcome_bars(rows: Sequence[Row]) -> Figure:
    """How each cell's episodes ended, with its seeds as dots and the interval of its reward as a line."""
    summaries = summarize(rows)
    cells, tasks, names = (list(dict.fromkeys(summary[field] for summary in summaries)) for field in range(3))
    size = 2.2 + 3.2 * len(tasks), 0.5 + len(names) * (0.7 + 0.3 * len(cells))
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(len(names), len(tasks), sharex=True, sharey=True, squeeze=False)
    legend = {}
    for summary in summaries:
        panel, y = panels[names.index(summary.object), tasks.index(summary.task)], cells.index(summary.cell)
        left = 0.0
        for outcome, share in ({"success": 1 - sum(summary.failures.values())} | summary.failures).items():
            legend[outcome.replace("_", " ")] = panel.barh(
                y, share, 0.7, left, color=OUTCOME_COLORS.get(outcome, OTHER_FAILURE)
            )
            left += share
        (legend["95% interval"],) = panel.plot(summary.interval, [y, y], color="black", linewidth=1.2, clip_on=False)
        rewards = list(summary.seeds.values())
        legend["seed"] = panel.scatter(rewards, [y] * len(rewards), 16, "white", edgecolors="black", zorder=3)
        legend["seed"].set_clip_on(False)
        panel.set_title(trial_title(summary.task, summary.object).capitalize(), fontsize=11, parse_math=False)
        panel.set_yticks(range(len(cells)), cells, parse_math=False)
        panel.set(xlim=(0, 1), ylim=(len(cells) - 0.5, -0.5))
        panel.spines[["top", "right"]].set_visible(False)
    scored = {(summary.object, summary.task, summary.cell) for summary in summaries}
    for name, task, cell in itertools.product(names, tasks, cells):
        if (name, task, cell) not in scored:  # or the gap would read as a score of zero
            panel = panels[names.index(name), tasks.index(task)]
            panel.text(0.02, cells.index(cell), "not scored", color="0.45", va="center")
    for panel in panels[-1]:
        panel.set_xlabel("Share of episodes")
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=6, frameon=False, fontsize=9)
    return figure


def scaling_curves(rows: Sequence[Row]) -> Figure:
    """Lines join the means, and dots are seeds."""
    measures = {"Colour-object accuracy": "color_object_accuracy", "CIDEr-D": "cider_d"}
    measures |= {f"Names a {name} in view": f"held_out.{name}.true_positive_rate" for name in rows[0]["held_out"]}
    rows, ticks = [dict(flatten(row)) for row in rows], sorted({row["labels"] for row in rows})
    figure = Figure(figsize=(3.8 * len(measures), 3.4), layout="constrained")
    for panel, (title, key) in zip(figure.subplots(1, len(measures)), measures.items(), strict=True):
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
