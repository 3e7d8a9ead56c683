"""Training batches, each a pure function of a seed and a step. The step is therefore the data position.

A batch names its frames by their `Rows`, so that they can be read wherever they are kept. `share`
maps a batch's size to the part of the global batch that one host reads.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np

from .demonstrations import Demonstrations
from .table import Table
from .vocabulary import PAD, UNKNOWN

WINDOWS_PER_LEG = 32
MEMORIES_PER_LEG = 8  # a leg starts with a blank memory, so it must be far longer than what is to be remembered
LAST_OBSERVATIONS = 3  # of an episode, in which what it is about is mostly near and in view


class Rows(NamedTuple):
    """Stands in a batch for frames of a table."""

    numbers: Any  # int32 [...]


def with_frames(batch: Any, take: Callable[[Any], Any]) -> Any:
    def is_rows(field: Any) -> bool:
        return isinstance(field, Rows)

    return jax.tree.map(lambda field: take(field.numbers) if is_rows(field) else field, batch, is_leaf=is_rows)


class AgentBatch(NamedTuple):
    """`[lane, time, ...]`, or `[frame, ...]` as a loss gets it.

    Each lane takes up where it stopped in the batch before, unless `first`. Tokens are a text's words, END, then PAD.
    """

    image: Any  # uint8 [..., height, width, 3]
    first: Any  # bool [...]: the recurrent state starts afresh
    text: Any  # int32 [..., length]: the instruction's tokens
    movement: Any  # [..., action, field]: the actions that follow each observation, as `Demonstrations.choices`
    movement_mask: Any  # bool [..., action]: false once the episode is over
    speech: Any  # int32 [..., length]: the demonstrator's tokens
    caption: Any  # int32 [..., length]: the tokens of inner speech, all PAD where there is none
    ending_image: Any = None  # [lane, ending, ...], if the losses ask for them: from the ends of other episodes
    ending_text: Any = None  # their instructions
    ending_speech: Any = None  # and what the demonstrator said
    state: Any = None  # float32 [..., number], in its own units, if the agent senses any


class CaptionerBatch(NamedTuple):
    image: Any  # uint8 [paired, height, width, 3]
    caption: Any  # tokens
    unpaired: Any  # uint8 [unpaired, height, width, 3], or None
    word_rarity: Any = None  # [unpaired, word]: the log of each word's boost, the same in every row


@lru_cache(maxsize=4)
def _shuffled(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


@dataclass(frozen=True)
class AgentBatches:
    """Lanes read the demonstrations in shuffled legs, each leg a run of consecutive windows."""

    demonstrations: Demonstrations
    inner_speech: Table | None  # tokens `[sample, length]` for each frame
    text_tokens: np.ndarray  # for each of the demonstrations' texts
    speech_length: int
    lanes: int
    unroll: int
    actions_per_observation: int
    seed: int
    share: Callable[[int], slice] = slice
    endings: int = 0  # for each lane
    longest_memory: int = 0  # in steps

    @cached_property
    def _late_rows(self) -> np.ndarray:
        first = np.concatenate([steps["first"] for steps in self.demonstrations.steps.shards()])
        late = range(LAST_OBSERVATIONS * self.actions_per_observation)
        return np.flatnonzero(np.any([np.roll(first, -1 - steps) for steps in late], axis=0))

    @cached_property
    def _steps(self) -> Callable[[np.ndarray], np.ndarray]:
        return self.demonstrations.steps.reader()

    @cached_property
    def _samples(self) -> Callable[[np.ndarray], np.ndarray] | None:
        return None if self.inner_speech is None else self.inner_speech.reader()

    def __call__(self, step: int) -> AgentBatch:
        share, stride = self.share(self.lanes), self.actions_per_observation
        span = self.unroll * stride
        windows = max(WINDOWS_PER_LEG, MEMORIES_PER_LEG * self.longest_memory // span)
        legs = -(-len(self.demonstrations) // (span * windows))
        round_, window = divmod(step, windows)
        starts = []
        for lane in range(self.lanes)[share]:
            epoch, place = divmod(round_ * self.lanes + lane, legs)
            leg = _shuffled(self.seed, epoch, legs)[place]
            starts.append((leg * windows + window) * span + epoch)

        rows = (np.array(starts)[:, None] + np.arange(1 - stride, span)) % len(self.demonstrations)
        observed = rows[:, stride - 1 :: stride]
        # The steps just before the window say whether an episode began since the last observation.
        steps = self._steps(rows)
        first = steps["first"][:, :span].reshape(-1, self.unroll, stride).max(axis=-1)
        first[:, 0] |= window == 0
        steps = steps[:, stride - 1 :].reshape(-1, self.unroll, stride)
        begun = steps["first"].cumsum(axis=-1)

        caption = np.zeros((*first.shape, 1), np.int32)
        if self._samples:
            samples = self._samples(observed)
            picks = np.random.default_rng([self.seed, step]).integers(
                samples.shape[2], size=(self.lanes, self.unroll, 1, 1)
            )
            caption = np.take_along_axis(samples, picks[share], axis=2)[:, :, 0].astype(np.int32)
        return AgentBatch(
            image=Rows(observed.astype(np.int32)),
            first=first,
            text=self.text_tokens[steps["text"][..., 0]],
            movement=self.demonstrations.choices(steps["movement"]),
            movement_mask=begun == begun[..., :1],
            speech=self.text_tokens[steps["speech"][..., 0], : self.speech_length],
            caption=caption,
            state=steps["state"][:, :, 0] if "state" in (steps.dtype.names or ()) else None,
            **(self._endings(step, share) if self.endings else {}),
        )

    def _endings(self, step: int, share: slice) -> dict[str, Any]:
        rows = np.random.default_rng([self.seed, step, 1]).choice(self._late_rows, (self.lanes, self.endings))[share]
        steps = self._steps(rows)
        return {
            "ending_image": Rows(rows.astype(np.int32)),
            "ending_text": self.text_tokens[steps["text"]],
            "ending_speech": self.text_tokens[steps["speech"], : self.speech_length],
        }


def word_boosts(captions: np.ndarray, vocabulary_size: int, rare_below: float | None, max_boost: float) -> np.ndarray:
    """For each word, the factor that would bring it up to `rare_below` of all captions. It knows only frequency.

    Without `rare_below`, the median word's share is the mark, which suits a vocabulary of any size.
    """
    ordered = np.sort(captions, axis=1)
    distinct = np.diff(ordered, axis=1, prepend=PAD) != 0
    frequency = np.bincount(ordered[distinct], minlength=vocabulary_size) / len(captions)
    frequency[: UNKNOWN + 1] = 0
    mark = np.median(frequency[frequency > 0]) if rare_below is None else rare_below
    return np.clip(mark / np.where(frequency > 0, frequency, 1), 1, max_boost)


@dataclass(frozen=True)
class CaptionerBatches:
    images: Table
    captioned_rows: np.ndarray  # the image of each caption
    captions: np.ndarray  # tokens
    boosts: np.ndarray  # for each word
    unpaired_rows: np.ndarray | range
    paired: int
    seed: int
    share: Callable[[int], slice] = slice

    @cached_property
    def _cumulative_weights(self) -> np.ndarray:
        """A caption is drawn as often as its rarest word asks."""
        return np.cumsum(self.boosts[self.captions].max(axis=1))

    def __call__(self, step: int, unpaired: int) -> CaptionerBatch:
        rng = np.random.default_rng([self.seed, step])
        draws = rng.random(self.paired)[self.share(self.paired)]
        chosen = np.searchsorted(self._cumulative_weights, draws * self._cumulative_weights[-1])
        others = rng.integers(len(self.unpaired_rows), size=unpaired)[self.share(unpaired)]
        rarity = np.tile(np.log(self.boosts, dtype=np.float32), (len(others), 1))
        return CaptionerBatch(
            image=Rows(self.captioned_rows[chosen].astype(np.int32)),
            caption=self.captions[chosen],
            unpaired=Rows(np.array([self.unpaired_rows[index] for index in others], np.int32)) if unpaired else None,
            word_rarity=rarity if rarity.any() else None,
        )
