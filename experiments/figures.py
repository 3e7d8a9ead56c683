"""Charts of stored results."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

Row = Mapping[str, Any]
TASK_TITLES = {"lift": "Lift", "ask_color": "Ask color of"}


def to_png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=130)
    return file.getvalue()


def score_bars(rows: Sequence[Row]) -> Figure:
    """A panel for each task and object, and in it a bar for each agent."""
    trials = list(dict.fromkeys((row["task"], row["object"]) for row in rows))
    figure = Figure(figsize=(2.6 * len(trials) + 0.6, 3.3), layout="constrained")
    panels = figure.subplots(1, len(trials), sharey=True, squeeze=False)[0]
    for panel, (task, name) in zip(panels, trials, strict=True):
        bars = [row for row in rows if (row["task"], row["object"]) == (task, name)]
        scale = bars[0]["demonstrator_reward"] or 1
        heights = np.array([row["reward"] for row in bars]) / scale
        errors = np.abs(np.array([row["interval"] for row in bars]).T / scale - heights)
        colors = [f"C{index}" for index in range(len(bars))]
        drawn = panel.bar([row["condition"] for row in bars], heights, yerr=errors, capsize=4, color=colors)
        panel.bar_label(drawn, fmt="%.2f", padding=2)
        chance = panel.axhline(bars[0]["chance_reward"] / scale, color="0.3", linestyle="--", linewidth=1)
        panel.set_title(f"{TASK_TITLES.get(task, task)} {name}", fontsize=11)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylim=(0, 1.1), ylabel="Reward ÷ scripted demonstrator's")
    figure.legend([chance], ["random lifter, or fixed color guess"], loc="outside lower center", frameon=False)
    return figure


def learning_curves(curves: Mapping[str, Sequence[Row]]) -> Figure:
    """A panel for each learner, and in it a line for each of its losses."""
    figure = Figure(figsize=(3.7 * len(curves), 3.6), layout="constrained")
    panels = figure.subplots(1, len(curves), squeeze=False)[0]
    for panel, (learner, rows) in zip(panels, curves.items(), strict=True):
        names = {name for row in rows for name in row} - {"format", "step", "total", "gradient_norm", "validation"}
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
