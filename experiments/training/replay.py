"""An agent's actions on recorded episodes that it did not learn from, set against what was demonstrated."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from ...agents import actor
from ...agents.update import Params
from ...data.chunks import chunk_rows
from ...data.compiling import lightly_jit
from ...data.demonstrations import Demonstrations
from .models import TrainedAgent
from .policy import Policy

MOST_OBSERVATIONS = 64  # of an episode
MOST_WORDS = 12


@partial(lightly_jit, static_argnums=0)
def _observe(policy: Policy, params: Params, state: actor.ActorState, *observed: jax.Array) -> Any:
    """Plans a chunk, and skips the steps in which that would be played."""
    state, decision = policy.act(params, state, *observed)
    played = policy.agent.config.actions_per_observation
    return (
        state._replace(time=state.time - 1 + played),
        state.plan[:, :played],
        decision.percept.focus[:, 0].argmax(axis=-1),
    )


def object_words(model: TrainedAgent, data: Demonstrations) -> list[str]:
    """The words of the instructions that can point and that tell instructions apart, the commonest first."""
    texts = [model.vocabulary.split(text) for text in data.texts_in("text") if text]
    counts = Counter(word for words in texts for word in dict.fromkeys(words))
    nouns = set(model.phrasing.nouns or counts) - set(model.uncaptioned)
    found = [word for word, count in counts.most_common() if word in nouns and count <= len(texts) / 2]
    return [word for word in found if len(word) > 1 or not word.isascii()][:MOST_WORDS]


class Replay:
    """The agent sees each recorded frame, whatever it did before. So this shows faults, and does not give a score."""

    def __init__(self, model: TrainedAgent, data: Demonstrations) -> None:
        self._model, self._data, self.words = model, data, object_words(model, data)
        played, episodes = model.network.actions_per_observation, data.episodes()
        spans = [episodes[number] for number in model.held_back]
        # An agent with memory needs its observations in a row, and any other is shown the whole episode.
        skips = [1 if model.network.memory_width else -(-len(own) // (played * MOST_OBSERVATIONS)) for own in spans]
        observed = [own[:: played * skip][:MOST_OBSERVATIONS] for own, skip in zip(spans, skips, strict=True)]
        self._rows = np.array(list(itertools.zip_longest(*observed, fillvalue=-1)))  # [time, lane]
        self._steps = data.steps.take(self._rows)
        following, within = chunk_rows(self._rows % len(data), played, data.breaks(), len(data))
        is_imitated = np.isin(self._rows, data.imitated()) & ~self._steps["first"]
        self._counts, self._targets = within & is_imitated[..., None], self._actions(following)

    def _actions(self, rows: np.ndarray) -> np.ndarray:
        return self._data.targets(self._data.steps.take(rows)["movement"])

    @cached_property
    def _trained(self) -> np.ndarray:
        rows = self._data.imitated(self._model.held_back)
        return self._actions(rows[:: max(1, len(rows) // 4096)])

    def _distance(self, plans: np.ndarray, others: np.ndarray, where: np.ndarray | bool = True) -> float | None:
        """The mean over fields: in standard deviations if continuous, and otherwise 1 for another choice."""
        spread, counts = self._trained.std(axis=0), self._counts & np.asarray(where)[..., None]
        is_continuous = np.isin(list(self._model.movement), list(self._model.ranges))
        apart = np.where(is_continuous, np.abs(plans - others) / np.where(spread > 0, spread, np.inf), plans != others)
        return float(apart[counts].mean()) if counts.any() else None

    def _run(self, params: Params, swaps: Mapping[str, str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The plans and the cells pointed at, with some words replaced, and the observations that this changes."""
        model, used = self._model, np.unique(self._steps["text"])
        own = model.vocabulary.encode([self._data.texts[index] for index in used], model.text_length)
        table, words = own.copy(), model.vocabulary.words
        for tokens in table:  # the first object alone, so that "the cube in the bowl" keeps its bowl
            for place in [place for place, token in enumerate(tokens) if words[token] in swaps][:1]:
                tokens[place] = words.index(swaps[words[tokens[place]]])
        texts, inputs, found = np.searchsorted(used, self._steps["text"]), model.inputs(self._data.frames), []
        state = jax.vmap(partial(actor.start_episode, model.module))(
            jax.random.split(jax.random.key(0), texts.shape[1])
        )
        for rows, text, steps in zip(self._rows, texts, self._steps, strict=True):
            sensed = steps["state"] if model.observed.states else np.zeros((len(rows), 0), np.float32)
            state, *made = _observe(model.policy, params, state, inputs.take(rows), table[text], sensed)
            found.append(jax.device_get(made))
        plans, cells = map(np.array, zip(*found, strict=True))
        return plans, cells, (table != own).any(axis=1)[texts] & (self._rows >= 0)

    def _usual_action(self) -> np.ndarray:
        columns = zip(self._model.movement, self._trained.T, strict=True)
        ranges = self._model.ranges
        return np.array(
            [np.median(own) if name in ranges else np.bincount(own.astype(int)).argmax() for name, own in columns]
        )

    def figures(self, params: Params) -> dict[str, float | None]:
        """Its error and two baselines', and what comes of naming another object in the instruction."""
        plans, cells, _ = self._run(params, {})
        found = {
            "error": self._distance(plans, self._targets),
            "usual_action_error": self._distance(self._usual_action(), self._targets),
            "last_action_error": self._distance(self._actions(self._rows - 1)[:, :, None], self._targets),
        }
        others, other_cells, changed = self._run(params, dict(zip(self.words, np.roll(self.words, 1), strict=True)))
        return found | {
            "own_object_error": self._distance(plans, self._targets, changed),
            "other_object_error": self._distance(others, self._targets, changed),
            "same_cell": float((cells == other_cells)[changed].mean()) if changed.any() else None,
        }

    def changes(self, params: Params, words: Sequence[str]) -> dict[str, float | None]:
        """For each of `words`, how far the actions move when the instruction names it in its own object's place."""
        plans, found = self._run(params, {})[0], dict.fromkeys(words)
        for word in words:
            if (token := self._model.vocabulary.split(word)[-1]) in self._model.vocabulary.words:
                others, _, changed = self._run(params, dict.fromkeys(self.words, token))
                found[word] = self._distance(plans, others, changed)
        return found


def in_words(figures: Mapping[str, Any]) -> str:
    text = (
        f"In held-back episodes its actions are off by {figures['error']:.3f}, against "
        f"{figures['usual_action_error']:.3f} for the usual action and {figures['last_action_error']:.3f} for "
        "repeating the last one."
    )
    if figures["other_object_error"] is None:
        return text
    return (
        f"{text} Told another object, they are off by {figures['other_object_error']:.3f}, and the instruction "
        f"points at the same cell as before in {figures['same_cell']:.0%} of the frames."
    )
