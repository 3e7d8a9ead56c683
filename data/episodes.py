"""Episodes from any source, as the rows of a folder of demonstrations."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .demonstrations import STEPS, seal_demonstrations, step_dtype
from .observations import IMAGE, Camera, Observed, scaled, side_by_side
from .shards import shard_path
from .spaces import Field
from .spans import state_spans

SAMPLED_STEPS = 2**18  # about as many as decide the spans
READ_AHEAD = 8  # frames
UNEVEN = "its cameras do not have as many frames each"


class Demonstration(NamedTuple):
    """One episode, with a row for each step. Learners read all but `scenes`, `rewards` and what was executed."""

    images: Any  # uint8 [step, height, width, 3], or one such for each camera by name
    instructions: Sequence[str]
    actions: Any  # [step, field]: the demonstrator's choice, with fields as in `Domain.actions`
    scenes: Any  # [step, ...], numbers or NumPy records of one shape: what is really there
    rewards: Any = 0.0
    speech: Sequence[str] | None = None  # what the demonstrator chose to say
    executed_actions: Any = None  # what was carried out, where noise made that differ
    executed_speech: Sequence[str] | None = None
    states: Mapping[str, Any] | None = None  # [step, number] by name: what else the agent senses, such as its joints


def _checked(view: Any) -> np.ndarray:
    if (view := np.asarray(view)).dtype != np.uint8 or view.shape[2:] != (3,):
        raise ValueError(f"an image must be uint8 [height, width, 3], and is {view.dtype} {[*view.shape]}")
    return view


def _view(camera: Camera, image: Any) -> np.ndarray:
    """A copy, since the next image may be drawn into the same array."""
    if (size := (image := _checked(image)).shape[1::-1]) != camera.recorded:
        raise ValueError(f"its camera {camera.name} is {size}, and in an earlier frame it was {camera.recorded}")
    return np.array(scaled(image, camera))


def _read_ahead(views: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    def some() -> list[np.ndarray]:
        return list(itertools.islice(views, READ_AHEAD))

    with ThreadPoolExecutor(1) as thread:
        upcoming = thread.submit(some)
        while ready := upcoming.result():
            upcoming = thread.submit(some)
            yield from ready


class Recorder:
    """Numbers texts as they come. The first episode sets the cameras and the states, which all others must share."""

    def __init__(self, fields: Sequence[Field], texts: Sequence[str] = ("",), height: int | None = None) -> None:
        self._fields, self._height, self._clipped = fields, height, Counter[str]()
        self._low, self._high = np.array([(field.low, field.high) for field in fields]).T
        self._continuous = np.array([field.continuous for field in fields])
        self.texts = {text: index for index, text in enumerate(texts)}
        self.cameras: tuple[Camera, ...] = ()
        self.state_sizes: dict[str, int] | None = None

    def _numbered(self, texts: Sequence[str]) -> list[int]:
        return [self.texts.setdefault(text, len(self.texts)) for text in texts]

    def _streams(self, images: Any) -> list[tuple[Camera, Iterator[Any]]]:
        """Each camera with its images. The first of them must be as any earlier episode's were."""
        streams = {
            name: iter(own) for name, own in (images if isinstance(images, Mapping) else {IMAGE: images}).items()
        }
        first = {name: view for name, own in streams.items() for view in itertools.islice(own, 1)}
        if first and len(first) < len(streams):
            raise ValueError(UNEVEN)
        if first:
            sizes = {name: _checked(view).shape[1::-1] for name, view in first.items()}
            self.cameras = self.cameras or side_by_side(sizes, self._height)
            if sizes != (before := {each.name: each.recorded for each in self.cameras}):
                raise ValueError(f"its cameras are {sizes}, and an earlier frame's were {before}")
        return [(each, itertools.chain([first[each.name]], streams[each.name])) for each in self.cameras if first]

    def each_frame(self, images: Any) -> Iterator[np.ndarray]:
        """A camera may give its frames one by one, so that a long episode is never held whole. Each has a thread."""
        streams = [_read_ahead(map(partial(_view, camera), own)) for camera, own in self._streams(images)]
        for views in itertools.zip_longest(*streams):
            if any(view is None for view in views):
                raise ValueError(UNEVEN)
            yield np.concatenate(views, axis=1)

    def frames(self, images: Any) -> np.ndarray:
        if not (views := [np.stack([_view(camera, each) for each in own]) for camera, own in self._streams(images)]):
            raise ValueError("it has no image")
        if len({*map(len, views)}) > 1:
            raise ValueError(UNEVEN)
        return np.concatenate(views, axis=2)

    def _movement(self, actions: Any, count: int, is_chosen: bool) -> np.ndarray:
        values = np.asarray(actions, float).reshape(count, len(self._fields))
        outside = (values < self._low) | (values > self._high)
        is_wrong = ~np.isfinite(values) | (~self._continuous & (outside | (np.floor(values) != values)))
        for step, index in np.argwhere(is_wrong)[:1]:
            field = self._fields[index]
            rule = "finite" if field.continuous else f"whole numbers within {field.low:g} to {field.high:g}"
            raise ValueError(f"{field.name} is {values[step, index]:g} in step {step}, and its actions must be {rule}")
        if is_chosen and outside.any():
            self._clipped.update({field.name: int(n) for field, n in zip(self._fields, outside.sum(0), strict=True)})
        return values.clip(self._low, self._high) - np.where(self._continuous, 0, self._low)

    def _states(self, states: Mapping[str, Any], count: int) -> list[np.ndarray]:
        vectors = {name: np.asarray(values, np.float32) for name, values in states.items()}
        for name, values in vectors.items():
            if values.shape[:1] != (count,) or not np.isfinite(values).all():
                raise ValueError(f"{name} must have finite numbers for each of the {count} steps")
        sizes = {name: values.size // count for name, values in vectors.items()}
        self.state_sizes = sizes if self.state_sizes is None else self.state_sizes
        if sizes != self.state_sizes:
            raise ValueError(f"its states have the sizes {sizes}, and an earlier episode's had {self.state_sizes}")
        return [vectors[name].reshape(count, -1) for name in self.state_sizes]

    def rows(self, episode: Demonstration) -> tuple[np.ndarray, np.ndarray]:
        """Its frames and its steps. A `ValueError` says what is wrong with it."""
        frames = self.frames(episode.images)
        return frames, self.steps(episode, len(frames))

    def steps(self, episode: Demonstration, count: int) -> np.ndarray:
        speech = [""] * count if episode.speech is None else episode.speech
        if isinstance(episode.instructions, str) or {len(episode.instructions), len(speech)} != {count}:
            raise ValueError(f"each of its {count} images needs an instruction, and speech if it has any")
        states = self._states(episode.states or {}, count)
        steps = np.zeros(count, step_dtype(len(self._fields), self._continuous.any(), sum(s.shape[1] for s in states)))
        steps["first"][0], steps["reward"] = True, episode.rewards
        if not np.isfinite(steps["reward"]).all():
            raise ValueError("a reward is not a finite number")
        steps["text"], steps["speech"] = self._numbered(episode.instructions), self._numbered(speech)
        said, executed = episode.executed_speech, episode.executed_actions
        steps["executed_speech"] = self._numbered(speech if said is None else said)
        steps["movement"] = self._movement(episode.actions, count, True)
        steps["executed_movement"] = steps["movement"] if executed is None else self._movement(executed, count, False)
        if states:
            steps["state"] = np.concatenate(states, axis=1)
        return steps

    def seal(
        self, folder: Path, shards: int, observed: Observed | None, report: Callable[[str], object], **details: Any
    ) -> None:
        """Adds the cameras and the states' spans to `observed`. `report` hears of actions beyond their bounds."""
        paths = [shard_path(folder / STEPS, index) for index in range(shards)]
        total = sum(len(np.load(path, mmap_mode="r")) for path in paths)
        rng, share = np.random.default_rng(0), SAMPLED_STEPS / total
        sample = np.concatenate([steps[rng.random(len(steps)) < share] for steps in map(np.load, paths)])
        ends = np.array([(own["movement"].min(axis=0), own["movement"].max(axis=0)) for own in map(np.load, paths)])
        movement, spans = {}, {}
        for values, field in zip(ends.T, self._fields, strict=True):
            movement[field.name] = (0, 0) if field.continuous else (int(field.low), int(field.high))
            if field.continuous:
                spans[field.name] = float(values.min()), float(values.max())
            if outside := self._clipped[field.name]:
                report(f"{field.name}: clipped {outside:,} of {total:,} actions to {field.low:g} to {field.high:g}.")
        if observed:
            pairs = itertools.pairwise([0, *itertools.accumulate((sizes := self.state_sizes or {}).values())])
            states = {name: state_spans(sample["state"][:, a:b]) for name, (a, b) in zip(sizes, pairs, strict=True)}
            details["observed"] = asdict(replace(observed, cameras=self.cameras, states=states))
        seal_demonstrations(folder, shards, list(self.texts), movement, spans, **details)
