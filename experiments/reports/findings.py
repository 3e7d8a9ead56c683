"""What a set of rows shows, in sentences that claim nothing beyond them."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from ..config.conditions import CONDITIONS
from .summaries import Row, Summary, cell_of, is_held_out, pooled, summarize
from .tables import trial_title

MEANINGS = {
    "bc": "behavioural cloning, with no inner speech",
    "bc+c": "bc, and the caption loss: the agent learns to say its inner speech",
    "bc+m": "bc, and caption matching: the agent learns which inner speech belongs to a frame",
    "bc+cm": "bc, and both the caption loss and caption matching on inner speech",
    "reference": "bc, with nothing held out of the demonstrations",
}
FAILING, BEHIND = 0.5, 0.75  # shares of the demonstrator's reward, and of the best agent's
Scores = dict[str, list[Summary]]  # of each cell, at the tasks about one object


def key_to_conditions(rows: Sequence[Row]) -> dict[str, str]:
    present = {row["condition"] for row in rows}
    return {name: meaning for name, meaning in MEANINGS.items() if name in present}


def _listed(parts: Iterable[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def _title(summary: Summary) -> str:
    return f"“{trial_title(summary.task, summary.object)}”"


def _scored(summaries: Sequence[Summary]) -> str:
    return _listed(f"{summary.mean:.2f} on {_title(summary)}" for summary in summaries)


def _comparison(subject: str, ours: Sequence[Summary], other: str, theirs: Sequence[Summary]) -> str:
    """Only intervals that lie apart make a difference."""
    verdicts: dict[str, list[str]] = {}
    for one, two in zip(ours, theirs, strict=True):
        above, below = one.interval[0] > two.interval[1], one.interval[1] < two.interval[0]
        verdict = "higher" if above else "lower" if below else "no clear difference"
        verdicts.setdefault(verdict, []).append(_title(one))
    judged = [verdict if len(verdicts) == 1 else f"{verdict} on {_listed(on)}" for verdict, on in verdicts.items()]
    against = _listed(f"{summary.mean:.2f}" for summary in theirs)
    return f"{subject} scored {_scored(ours)}, against {against} {other}: by the 95% intervals, {_listed(judged)}"


def _spread(scores: Scores) -> str:
    by_trial: dict[str, list[Summary]] = {}
    for summary in (summary for summaries in scores.values() for summary in summaries):
        by_trial.setdefault(_title(summary), []).append(summary)
    ranges = []
    for trial, found in sorted(by_trial.items()):
        ranked = [f"{summary.mean:.2f} ({summary.cell})" for summary in sorted(found, key=lambda s: s.mean)]
        ranges.append(f"from {ranked[0]} to {ranked[-1]} on {trial}" if ranked[1:] else f"{ranked[0]} on {trial}")
    return f"scores were {_listed(ranges)}"


def _statement(rows: Sequence[Row]) -> str:
    """Inner speech against the best agent without it, or after against before, or else the range of the scores."""
    scores: Scores = {}
    for summary in summarize(rows):
        scores.setdefault(summary.cell, []).append(summary)
    if len(scores) == 1:
        ((cell, summaries),) = scores.items()
        return f"{cell} scored {_scored(summaries)}"
    if len({tuple(summary.task for summary in summaries) for summaries in scores.values()}) > 1:
        return _spread(scores)
    if set(scores) == {"before", "after"}:
        return _comparison("the changed agent", scores["after"], "before the change", scores["before"])
    condition_of = {cell_of(row): row["condition"] for row in rows}
    plain = [cell for cell in scores if condition_of[cell] == "bc"]
    speaking = [cell for cell, name in condition_of.items() if name in CONDITIONS and CONDITIONS[name].has_inner_speech]
    # Chosen by its losses, and never by its score.
    fullest = [cell for cell in speaking if condition_of[cell] == "bc+cm"] or speaking
    if not plain or len(fullest) != 1:
        return _spread(scores)
    best = max(plain, key=lambda cell: fmean(summary.mean for summary in scores[cell]))
    rival = f"the best of {len(plain)} without" if len(plain) > 1 else "the agent without"
    subject = f"the agent with inner speech ({fullest[0]})"
    return _comparison(subject, scores[fullest[0]], f"for {rival} ({best})", scores[best])


def _weak_baselines(rows: Sequence[Row]) -> list[str]:
    """An agent that fails at demonstrated words too would lose at held-out ones, whatever inner speech does."""
    plain = [row for row in rows if row["condition"] == "bc" and row.get("held_out") and not is_held_out(row)]
    best: dict[tuple[str, str], float] = {}
    for summary in summarize(rows):
        best[summary[1:3]] = max(summary.mean, best.get(summary[1:3], summary.mean))

    def fails(summary: Summary) -> bool:
        share = summary.mean if summary.is_rate and summary.normalized is None else summary.normalized
        return (share is not None and share < FAILING) or 0 <= summary.mean < BEHIND * best[summary[1:3]]

    if not (weak := list(filter(fails, summarize(plain)))):
        return []
    return [
        f"The agent without inner speech also fails on demonstrated words, with {_scored(weak)}, so a gap on "
        "held-out words does not show transfer by itself."
    ]


def findings(rows: Sequence[Row]) -> list[str]:
    """A sentence for each held-out object, or for each object if none was scored, and one on how much was run."""
    unseen = {(cell_of(row), row["object"]) for row in rows if is_held_out(row)}
    unseen |= {("before", name) for cell, name in unseen if cell == "after"}  # it has not met a taught object at all
    used = [row for row in rows if not unseen or (cell_of(row), row["object"]) in unseen]
    sentences = []
    for name in dict.fromkeys(row["object"] for row in used):
        opening = f"With “{name}” held out of the demonstrations" if unseen else f"For “{name}”"
        sentences.append(f"{opening}, {_statement([row for row in used if row['object'] == name])}.")
    if not used:
        return []
    seeds = _span([len(summary.seeds) for summary in summarize(used)], "training seed")
    episodes = _span([row["episodes"] for row in used], "episode")
    return [*sentences, *_weak_baselines(rows), f"Each score is a mean reward over {episodes} and {seeds}."]


def headline(rows: Sequence[Row]) -> list[str]:
    """The findings without the ablations, and about all held-out words at once."""
    main = [row for row in rows if cell_of(row) == row["condition"]] or rows
    held_out = list(filter(is_held_out, main))
    if len(words := dict.fromkeys(row["object"] for row in held_out)) < 2 or pooled(held_out) == held_out:
        return findings(main)
    return [f"With {_listed(words)} held out, {_statement(pooled(held_out))}.", *_weak_baselines(main)]


def _span(counts: Sequence[int], noun: str) -> str:
    low, high = min(counts), max(counts)
    return (f"{low:,}" if low == high else f"{low:,} to {high:,}") + f" {noun}{'s' if high > 1 else ''}"
