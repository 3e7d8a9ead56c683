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

from .chunks import chunk_rows
from .demonstrations import Demonstrations
from .table import Table
from .vocabulary import PAD, UNKNOWN

WINDOWS_PER_SEQUENCE = 32
SEQUENCE_TO_MEMORY = 8  # a sequence starts with a blank memory, so it must be far longer than what is to be remembered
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
    movement: Any  # [..., action, field]: the actions that follow each observation, as `Demonstrations.targets`
    movement_mask: Any  # bool [..., action]: false once the episode is over
    speech: Any  # int32 [..., length]: the demonstrator's tokens
    caption: Any  # int32 [..., length]: the tokens of inner speech, all PAD where there is none
    ending_image: Any = None  # [lane, ending, ...], if the losses ask for them: from the ends of other episodes
    ending_text: Any = None  # their instructions
    ending_speech: Any = None  # and what the demonstrator said
    state: Any = None  # float32 [..., number], in its own units, if the agent senses any
    ending_state: Any = None
    written_image: Any = None  # [lane, caption, ...], if the agent learns from written captions: their frames
    written_caption: Any = None  # and their tokens


class CaptionerBatch(NamedTuple):
    image: Any  # uint8 [paired, height, width, 3]
    caption: Any  # tokens
    unpaired: Any  # uint8 [unpaired, height, width, 3], or None


@lru_cache(maxsize=4)
def _shuffled(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


class WrittenCaptions(NamedTuple):
    """Captions of some frames, and how often each is drawn."""

    rows: np.ndarray  # the frame of each
    tokens: np.ndarray
    cumulative_weights: np.ndarray

    def draw(self, uniform: np.ndarray) -> tuple[Rows, np.ndarray]:
        chosen = np.searchsorted(self.cumulative_weights, uniform * self.cumulative_weights[-1])
        return Rows(self.rows[chosen].astype(np.int32)), self.tokens[chosen]


@dataclass(frozen=True)
class AgentBatches:
    """Lanes read the demonstrations in shuffled sequences, each sequence a run of consecutive windows.

    An agent without memory has no use for the order, and gets independent frames.
    """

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
    longest_memory: int | None = 0  # in steps, or None without any memory
    chunk: int | None = None  # the actions to learn from each observation, if more than are played
    written: WrittenCaptions | None = None
    written_per_lane: int = 0
    held_back: tuple[int, ...] = ()  # episodes that it never reads

    @cached_property
    def _starts(self) -> np.ndarray:
        return self.demonstrations.breaks()

    @cached_property
    def _rows(self) -> np.ndarray:
        return self.demonstrations.imitated(self.held_back)

    @cached_property
    def _late_rows(self) -> np.ndarray:
        late = np.arange(LAST_OBSERVATIONS * self.actions_per_observation)
        rows = (self._starts[:, None] - 1 - late) % len(self.demonstrations)
        return np.intersect1d(rows, self._rows)

    @cached_property
    def _steps(self) -> Callable[[np.ndarray], np.ndarray]:
        return self.demonstrations.steps.reader()

    @cached_property
    def _samples(self) -> Callable[[np.ndarray], np.ndarray] | None:
        return None if self.inner_speech is None else self.inner_speech.reader()

    def _observed(self, step: int, share: slice) -> tuple[np.ndarray, np.ndarray]:
        """The rows of each lane's observations, and at which of them its memory starts afresh."""
        total, stride = len(self._rows), self.actions_per_observation
        if self.longest_memory is None:
            rows = np.random.default_rng([self.seed, step, 3]).integers(total, size=(self.lanes, self.unroll))[share]
            return self._rows[rows], np.ones(rows.shape, bool)
        span = self.unroll * stride
        windows = max(WINDOWS_PER_SEQUENCE, SEQUENCE_TO_MEMORY * self.longest_memory // span)
        sequences = -(-total // (span * windows))
        round_, window = divmod(step, windows)
        starts = []
        for lane in range(self.lanes)[share]:
            epoch, place = divmod(round_ * self.lanes + lane, sequences)
            sequence = _shuffled(self.seed, epoch, sequences)[place]
            starts.append((sequence * windows + window) * span + epoch)
        rows = self._rows[(np.array(starts)[:, None] + np.arange(0, span, stride)) % total]
        first = rows - self._starts[np.searchsorted(self._starts, rows, "right") - 1] < stride
        first[:, 0] |= window == 0
        return rows, first

    def _inner_speech(self, rows: np.ndarray, step: int, share: slice) -> np.ndarray:
        """One of the samples of each `[lane, frame]`."""
        if not self._samples:
            return np.zeros((*rows.shape, 1), np.int32)
        samples, rng = self._samples(rows), np.random.default_rng([self.seed, step])
        picks = rng.integers(samples.shape[2], size=(self.lanes, rows.shape[1], 1, 1))[share]
        return np.take_along_axis(samples, picks, axis=2)[:, :, 0].astype(np.int32)

    def __call__(self, step: int) -> AgentBatch:
        data, share = self.demonstrations, self.share(self.lanes)
        rows, first = self._observed(step, share)
        following, within = chunk_rows(rows, self.chunk or self.actions_per_observation, self._starts, len(data))
        chunks = self._steps(following)
        steps, caption = chunks[..., 0], self._inner_speech(rows, step, share)
        return AgentBatch(
            image=Rows(rows.astype(np.int32)),
            first=first,
            text=self.text_tokens[steps["text"]],
            movement=data.targets(chunks["movement"]),
            movement_mask=within,
            speech=self.text_tokens[steps["speech"], : self.speech_length],
            caption=caption,
            state=_state_of(steps),
            **self._endings(step, share),
            **self._written(step, share),
        )

    def _endings(self, step: int, share: slice) -> dict[str, Any]:
        if not self.endings:
            return {}
        rows = np.random.default_rng([self.seed, step, 1]).choice(self._late_rows, (self.lanes, self.endings))[share]
        steps = self._steps(rows)
        return {
            "ending_image": Rows(rows.astype(np.int32)),
            "ending_text": self.text_tokens[steps["text"]],
            "ending_speech": self.text_tokens[steps["speech"], : self.speech_length],
            "ending_state": _state_of(steps),
        }

    def _written(self, step: int, share: slice) -> dict[str, Any]:
        if not self.written:
            return {}
        draws = np.random.default_rng([self.seed, step, 2]).random((self.lanes, self.written_per_lane))[share]
        return dict(zip(("written_image", "written_caption"), self.written.draw(draws), strict=True))


def _state_of(steps: np.ndarray) -> np.ndarray | None:
    return steps["state"] if "state" in (steps.dtype.names or ()) else None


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


def weighted_captions(rows: Any, tokens: np.ndarray, boosts: np.ndarray) -> WrittenCaptions:
    """A caption is drawn as often as its rarest word asks."""
    return WrittenCaptions(np.asarray(rows), tokens, np.cumsum(boosts[tokens].max(axis=1)))


@dataclass(frozen=True)
class CaptionerBatches:
    images: Table
    captions: WrittenCaptions
    unpaired_rows: np.ndarray | range
    paired: int
    seed: int
    share: Callable[[int], slice] = slice

    def __call__(self, step: int, unpaired: int) -> CaptionerBatch:
        rng = np.random.default_rng([self.seed, step])
        paired = self.captions.draw(rng.random(self.paired)[self.share(self.paired)])
        others = rng.integers(len(self.unpaired_rows), size=unpaired)[self.share(unpaired)]
        rows = np.array([self.unpaired_rows[index] for index in others], np.int32)
        return CaptionerBatch(*paired, Rows(rows) if unpaired else None)
