"""Stored results as tables of text."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, get_args

import numpy as np

from ...agents.config import Method
from ..config.settings import flatten
from .summaries import Row, cell_of, failure_names, grouped, is_held_out, pooled, summarize

TASK_TITLES = {"lift": "lift", "ask_color": "ask colour of"}
MOST_COLUMNS = 8


class TextTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    title: str = ""  # for pages; the docs give their own

    def markdown(self) -> str:
        def line(cells: Iterable[str]) -> str:
            escaped = (re.sub(r"([\\|<>\[\]*_`&])", r"\\\1", " ".join(cell.split())) for cell in cells)
            return f"| {' | '.join(escaped)} |"

        return "\n".join([line(self.header), "|" + "---|" * len(self.header), *map(line, self.rows)])


def _number(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else f"{value:.{digits}f}"


def _seeds(values: Sequence[float | None], digits: int = 3) -> str:
    """The mean, and after it every seed's value."""
    if len(values) == 1 or None in values:
        return _number(values[0], digits)
    return f"{_number(float(np.mean(np.array(values))), digits)} ({', '.join(_number(v, digits) for v in values)})"


def _span(values: Collection[float]) -> str:
    """A baseline may score differently in each cell's episodes."""
    ends = (min(values), max(values)) if values else (None,)
    return " to ".join(dict.fromkeys(_number(end, 2) for end in ends))


def trial_title(task: str, name: str) -> str:
    return f"{TASK_TITLES.get(task, task.replace('_', ' '))} {name}"


def scores_table(rows: Sequence[Row]) -> TextTable:
    """A line for each cell: its mean rewards, with their intervals. Too many trials for a page are pooled."""
    if len({(row["task"], row["object"]) for row in rows}) > MOST_COLUMNS:
        rows = pooled(rows)
    found = {summary[:3]: summary for summary in summarize(rows)}
    trials = {(task, name): None for _, task, name in found}
    lines = []
    for cell, group in grouped(rows, cell_of).items():
        summaries = [found.get((cell, *trial)) for trial in trials]
        scores = [f"{s.mean:.2f} ({s.interval[0]:.2f}–{s.interval[1]:.2f})" if s else "" for s in summaries]
        lines.append([cell, str(len({row["seed"] for row in group})), *scores])
    for name in ("demonstrator", "chance"):
        by_trial = grouped(rows, lambda row: (row["task"], row["object"]))
        rewards = [{row[f"{name}_reward"] for row in by_trial[trial]} - {None} for trial in trials]
        if any(rewards):
            lines.append([name, "", *map(_span, rewards)])
    return TextTable(
        ["", "seeds", *(trial_title(*trial) for trial in trials)], lines, "Mean rewards, with 95% intervals"
    )


def worlds_table(worlds: Mapping[str, Sequence[Row]]) -> TextTable:
    """A line for each environment with held-out words. Cells not named after their condition are left out."""
    columns = [(cell, held_out) for held_out in (True, False) for cell in ("bc", "bc+cm")]
    lines = []
    for name, rows in worlds.items():
        groups = grouped(rows, lambda row: (cell_of(row), is_held_out(row)))
        means = [float(np.mean([row["reward"] for row in groups[key]])) if key in groups else None for key in columns]
        words = dict.fromkeys(row["object"] for row in rows if is_held_out(row) and cell_of(row) == row["condition"])
        if not words:
            continue
        chances = [row["chance_reward"] for row in groups["bc+cm", True] if row["chance_reward"] is not None]
        means.insert(0, float(np.mean(chances)) if chances else None)
        lines.append([name.rpartition(":")[2], ", ".join(words), *(_number(mean, 2) for mean in means)])
    titles = [f"{cell}, {'held out' if held_out else 'known'}" for cell, held_out in columns]
    return TextTable(["world", "held-out words", "chance", *titles], lines)


def details_table(rows: Sequence[Row]) -> TextTable:
    """A line for each cell and trial: every seed, and how the episodes failed."""
    failures = failure_names(rows)
    header = ["", "trial", "mean (seeds)", "95% interval", "normalised", *(name.replace("_", " ") for name in failures)]
    lines = [
        [
            s.cell,
            trial_title(s.task, s.object),
            _seeds(list(s.seeds.values())),
            "–".join(map(_number, s.interval)),
            *map(_number, (s.normalized, *map(s.failed, failures))),
        ]
        for s in summarize(rows)
    ]
    return TextTable(header, lines, "Each seed's reward, and the shares of episodes that failed")


def swaps_table(rows: Sequence[Row]) -> TextTable:
    groups = grouped(rows, lambda row: (cell_of(row), row["task"], row["object"], row["companion"]))
    lines = [
        [
            cell,
            trial_title(task, name),
            companion,
            _seeds([row["reward"] for row in group]),
            _seeds([row["lifted_companion"] for row in group]) if task == "lift" else "",
        ]
        for (cell, task, name, companion), group in groups.items()
    ]
    header = ["", "trial", "also in the room", "reward", "lifts that one instead"]
    return TextTable(header, lines, "With a chosen other object in the room")


def _quality_table(titles: Sequence[str], groups: Mapping[tuple[str, ...], Sequence[Row]]) -> TextTable:
    """A line for each group of captioners, which begins with its key."""
    names = next(iter(groups.values()))[0]["held_out"]
    header = [*titles, "colour-object accuracy", "CIDEr-D", "BLEU-4", "log-probability", "words"]
    header += [title for name in names for title in (f"names a {name} in view ÷ narrator", "false positives")]
    lines = []
    for first, group in groups.items():
        means = [
            float(np.mean([r[key] for r in group])) for key in ("cider_d", "bleu_4", "log_probability", "mean_words")
        ]
        line = [*first, _seeds([row["color_object_accuracy"] for row in group])]
        line += [_number(mean, 2) for mean in means]
        for name in names:
            rates = [row["held_out"][name] for row in group]
            narrator = [r["narrator_true_positive_rate"] for r in rates]
            line.append(_seeds([n and r["true_positive_rate"] / n for r, n in zip(rates, narrator, strict=True)], 2))
            line.append(_seeds([r["false_positive_rate"] for r in rates]))
        lines.append(line)
    return TextTable(header, lines, "Caption quality on unseen frames: means, and seeds in brackets")


def scaling_rows(runs: Sequence[Row]) -> list[Row]:
    """Of a study's captioners, each with its method and its number of labels."""
    rows: list[Row] = []
    for run in runs:
        captions, held_out = run["config"]["captions"], run["config"]["demonstrations"]["held_out"]
        point = {"labels": captions["count"] + captions["novel"] * len(held_out), "seed": run["seed"]}
        rows.append(point | {"method": run["config"]["captioner"]["method"]} | run["captioner"])
    return rows


def scaling_table(rows: Sequence[Row]) -> TextTable:
    rows = sorted(rows, key=lambda row: (row["labels"], get_args(Method).index(row["method"]), row["seed"]))
    return _quality_table(["labels", "method"], grouped(rows, lambda row: (f"{row['labels']:,}", row["method"])))


def captioners_table(runs: Sequence[Row]) -> TextTable | None:
    """Of a study in the house that is about captioners, and whose cells have the same objects held out."""
    rows = [run | run["captioner"] for run in runs if "color_object_accuracy" in (run.get("captioner") or ())]
    differ = len({row["cider_d"] for row in rows}) > len({row["seed"] for row in rows})
    any_alone = any(row.get("agent", "") is None for row in rows)
    if not (differ or any_alone) or len({tuple(row["held_out"]) for row in rows}) > 1:
        return None
    return _quality_table([""], grouped(rows, lambda row: (row["cell"],)))


def measurements_table(rows: Sequence[Row]) -> TextTable:
    """Each field of the rows is a column."""

    def text(value: object) -> str:
        if isinstance(value, float):
            return f"{value:,.{2 if abs(value) < 10 else 0}f}"
        return "–" if value is None else str(value)

    return TextTable(header := list(rows[0]), [[text(row[name]) for name in header] for row in rows])


def own_images_table(rows: Sequence[Row]) -> TextTable:
    header = ["labelled", "method", "CIDEr-D", "BLEU-4", "log-probability", "words", "best constant caption's CIDEr-D"]
    lines = [
        [
            f"{row['labelled_share']:.0%} ({row['images']['labelled']:,} images)",
            row["method"],
            *(_number(row[key]) for key in ("cider_d", "bleu_4")),
            *(_number(row[key], 1) for key in ("log_probability", "mean_words")),
            _number(row["best_constant"]["cider_d"]),
        ]
        for row in sorted(rows, key=lambda row: (row["labelled_share"], get_args(Method).index(row["method"])))
    ]
    return TextTable(header, lines, "Caption quality on the test images")


BENCH_MEASURES = {
    "env.64x48.steps_per_second": ("environment steps/s, 64×48", "{:,.0f}", 1),
    "env.64x48_compiled.steps_per_second": ("the same with frames left on the device", "{:,.0f}", 1),
    "env.96x72.steps_per_second": ("environment steps/s, 96×72", "{:,.0f}", 1),
    "env.160x120.steps_per_second": ("environment steps/s, 160×120", "{:,.0f}", 1),
    "env.64x48.batch": ("environment lanes", "{:,}", 1),
    "env.96x72.compile_seconds": ("environment compile time, 96×72", "{:.0f} s", 1),
    "peers.miniworld.steps_per_second": ("Miniworld steps/s, 96×72", "{:,.0f}", 1),
    "peers.vizdoom.steps_per_second": ("ViZDoom steps/s, 160×120", "{:,.0f}", 1),
    "peers.vizdoom_on_every_core.steps_per_second": ("the same, a copy on every core", "{:,.0f}", 1),
    "env_vs_miniworld": ("96×72 against Miniworld", "{:.1f}×", 1),
    "env_vs_vizdoom": ("64×48 against ViZDoom", "{:.1f}×", 1),
    "env_vs_vizdoom_equal": ("160×120 against ViZDoom, both on every core", "{:.2f}×", 1),
    "rollout_host_waits": ("host waits in 1,000 steps of a rollout", "{:,}", 1),
    "training_host_waits": ("host waits in 1,000 updates", "{:,}", 1),
    "collection.preset_bytes": ("the preset's demonstrations on disk", "{:.2f} GB", 1e-9),
    "collection.tenfold_time_ratio": ("time for ten times the demonstrations", "{:.1f}×", 1),
    "training.captioner.frames_per_second": ("captioner frames/s, paired", "{:,.0f}", 1),
    "training.captioner_with_unpaired.frames_per_second": ("captioner frames/s, with unpaired", "{:,.0f}", 1),
    "training.agent.frames_per_second": ("agent frames/s", "{:,.0f}", 1),
    "training.agent.batch": ("agent batch", "{:,}", 1),
    "training.agent.compile_seconds": ("agent compile time", "{:.0f} s", 1),
    "gemm.flops_per_second": ("matrix product, GFLOP/s", "{:,.0f}", 1e-9),
    "update_share_of_gemm": ("agent update's share of it", "{:.1%}", 1),
    "transformer_vs_parsing": ("time of an update, transformer against parsing", "{:.1f}×", 1),
    "update_memory_growth": ("an update's memory at 8 times the batch", "{:.1f}×", 1),
    "evaluation.episodes_per_second": ("evaluation episodes/s", "{:,.0f}", 1),
    "acting.plain.slowest_ms": ("slowest of 1,000 calls of select_action", "{:.1f} ms", 1),
    "acting.with_encoder.slowest_ms": ("the same through DINOv2-small", "{:.1f} ms", 1),
    "peak_memory_bytes": ("peak memory", "{:.1f} GB", 1e-9),
    "reproduce.preset": ("reproduce, with the preset", "{}", 1),
    "reproduce.hardware": ("which ran on", "{}", 1),
    "reproduce.seconds": ("its time", "{:.1f} min", 1 / 60),
}


def bench_table(rows: Sequence[Row]) -> TextTable:
    """A column for each machine."""
    values = [dict(flatten(row)) for row in rows]
    stages = [key for v in values for key in v if key.startswith("reproduce.stage_shares.")]
    measures = BENCH_MEASURES | {key: (f"share of {key.rpartition('.')[2]}", "{:.0%}", 1) for key in stages}
    lines = [
        [title, *("–" if v.get(key) is None else form.format(v[key] * scale) for v in values)]
        for key, (title, form, scale) in measures.items()
    ]
    return TextTable(["", *(f"{row['hardware']}, {row['preset']}" for row in rows)], lines, "By machine and preset")


def waits_table(rows: Sequence[Row]) -> TextTable:
    """A line for each machine and command. The sizes are those of its small and its large input."""
    lines = [
        [
            *([row["hardware"]] if len(rows) > 1 else []),
            wait["title"],
            " / ".join(filter(None, (wait.get("small"), wait.get("large")))),
            *(_number(wait.get(key), 1) for key in ("cold", "warm", "warm_large")),
        ]
        for row in rows
        for wait in row.get("waits", {}).values()
    ]
    header = [*([""] if len(rows) > 1 else []), "", "sizes", "cold", "warm", "warm, large"]
    return TextTable(header, lines, "Seconds from the start of a command")
