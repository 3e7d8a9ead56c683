"""Any Minari dataset of images, instructions and actions, as demonstrations."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .demonstrations import seal_demonstrations, step_dtype, write_demonstration_shard
from .errors import InputError, require

BINS = 21  # of a continuous action: odd, so that the middle of its range is a choice
MAX_CHOICES, MAX_FIELDS = 256, 64
SHARD_BYTES = 2**27
CHOSEN = "chosen_action"  # among the infos: what a noisy demonstrator meant to do

Keys = tuple[str | int, ...]


class Field(NamedTuple):
    """One number of an action."""

    name: str
    keys: Keys
    position: int  # within its flattened array
    low: float
    high: float
    continuous: bool

    @property
    def choices(self) -> tuple[int, int]:
        return (0, BINS - 1) if self.continuous else (int(self.low), int(self.high))

    def encode(self, actions: Any) -> np.ndarray:
        """Each step's choice, counting up from zero."""
        values = np.asarray(_at(actions, self.keys), float)
        values = values.reshape(len(values), -1)[:, self.position]
        if not (inside := (values >= self.low) & (values <= self.high)).all():
            raise InputError(f"{self.name} is {values[~inside][0]}, outside its space of {self.low} to {self.high}.")
        step = ((self.high - self.low) / (BINS - 1) or 1) if self.continuous else 1
        return np.rint((values - self.low) / step)


class Layout(NamedTuple):
    """Where a dataset keeps what an agent needs."""

    image: Keys
    instruction: Keys
    fields: list[Field]
    speech: Keys | None


def _at(tree: Any, keys: Keys) -> Any:
    return reduce(getitem, keys, tree)


def _name(keys: Keys) -> str:
    return ".".join(map(str, keys))


def _leaves(space: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    children = getattr(space, "spaces", None)
    if children is None:
        yield keys, space
        return
    for key, child in children.items() if isinstance(children, dict) else enumerate(children):
        yield from _leaves(child, (*keys, key))


def _only(found: Sequence[Keys], wanted: str | None, what: str, option: str, space: Any) -> Keys:
    matching = [keys for keys in found if wanted in (None, _name(keys))]
    if len(matching) > 1:
        raise InputError(f"Several observations are {what}: choose with {option} from {', '.join(map(_name, found))}.")
    if not matching:
        raise InputError(f"No observation{f' named {wanted}' if wanted else ''} is {what}. The space is {space}.")
    return matching[0]


def _fields(keys: Keys, space: Any) -> list[Field]:
    spaces, name = require("gymnasium.spaces", extra="minari"), _name(keys) or "action"
    if isinstance(space, spaces.Box):
        low, high = space.low, space.high
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        low, high = space.start, space.start + getattr(space, "nvec", getattr(space, "n", 0)) - 1
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    else:
        raise InputError(f"{name} is a {type(space).__name__}, and an action must be discrete, a box or text.")
    continuous = bool(np.issubdtype(space.dtype, np.floating))
    low, high = np.ravel(low).astype(float), np.ravel(high).astype(float)
    if not np.isfinite(high - low).all():
        raise InputError(f"The space of {name} has no bounds, so it cannot be divided into bins.")
    if not continuous and (high - low).max() >= MAX_CHOICES:
        raise InputError(f"{name} has {int((high - low).max()) + 1:,} choices, and the limit is {MAX_CHOICES}.")
    return [
        Field(f"{name}.{index}" if space.shape else name, keys, index, *bounds, continuous)
        for index, bounds in enumerate(zip(low.tolist(), high.tolist(), strict=True))
    ]


def layout_of(dataset: Any, image_key: str | None = None, text_key: str | None = None) -> Layout:
    spaces, observed = require("gymnasium.spaces", extra="minari"), dataset.observation_space
    images = [k for k, s in _leaves(observed) if s.dtype == np.uint8 and len(s.shape) == 3 and s.shape[-1] == 3]
    texts = [keys for keys, space in _leaves(observed) if isinstance(space, spaces.Text)]
    actions = dict(_leaves(dataset.action_space))
    speech = [keys for keys, space in actions.items() if isinstance(space, spaces.Text)]
    fields = [field for keys, space in actions.items() if keys not in speech for field in _fields(keys, space)]
    if len(speech) > 1 or not 1 <= len(fields) <= MAX_FIELDS:
        raise InputError(
            f"An action needs 1 to {MAX_FIELDS} numbers and at most one text. The space is {dataset.action_space}."
        )
    return Layout(
        _only(images, image_key, "an image (uint8, height × width × 3)", "--image-key", observed),
        _only(texts, text_key, "an instruction (Text)", "--text-key", observed),
        fields,
        speech[0] if speech else None,
    )


def open_dataset(name: str) -> Any:
    """`name` is the id of a local dataset, or its folder."""
    minari = require("minari", extra="minari")
    try:
        folder = next((p for p in (Path(name), Path(name, "data")) if (p / "metadata.json").is_file()), None)
        return minari.MinariDataset(folder) if folder else minari.load_dataset(name)
    except FileNotFoundError:
        raise InputError(f"{name} is neither a local Minari dataset nor the folder of one.") from None
    except (ValueError, KeyError, AssertionError, ImportError, NotImplementedError) as error:
        raise InputError(f"Minari cannot open {name}: {type(error).__name__}: {error}") from None


def _episode(episode: Any, layout: Layout, shape: tuple[int, ...], texts: dict[str, int]) -> tuple[np.ndarray, ...]:
    count, images = len(episode.rewards), np.asarray(_at(episode.observations, layout.image))
    if images.shape != (count + 1, *shape):
        raise InputError(f"its {count} steps need images of shape {(count + 1, *shape)}, and have {images.shape}.")

    def numbered(strings: Sequence[str | bytes]) -> list[int]:
        return [texts.setdefault(s.decode() if isinstance(s, bytes) else str(s), len(texts)) for s in strings]

    steps = np.zeros(count, step_dtype(len(layout.fields)))
    steps["first"][:1], steps["reward"] = True, episode.rewards
    steps["text"] = numbered(_at(episode.observations, layout.instruction)[:count])
    for prefix, actions in (("", (episode.infos or {}).get(CHOSEN, episode.actions)), ("executed_", episode.actions)):
        steps[f"{prefix}movement"] = np.stack([field.encode(actions)[:count] for field in layout.fields], axis=1)
        if layout.speech is not None:
            steps[f"{prefix}speech"] = numbered(_at(actions, layout.speech)[:count])
    return images[:count], steps


def import_dataset(dataset: Any, layout: Layout, folder: Path) -> None:
    """Holds one shard in memory at a time."""
    texts, shards, size, shape = {"": 0}, 0, 0, _at(dataset.observation_space, layout.image).shape
    pending = []
    for number, episode in enumerate(dataset.iterate_episodes(), 1):
        try:
            pending.append(_episode(episode, layout, shape, texts))
        except (ValueError, IndexError, KeyError) as error:
            raise InputError(f"Episode {episode.id} does not match the dataset's spaces: {error}") from None
        size += pending[-1][0].nbytes
        if size > SHARD_BYTES or (size and number == len(dataset)):
            write_demonstration_shard(folder, shards, *map(np.concatenate, zip(*pending, strict=True)))
            shards, size, pending = shards + 1, 0, []
    if not shards:
        raise InputError("The dataset holds no steps.")
    ranges = {field.name: (field.low, field.high) for field in layout.fields if field.continuous}
    seal_demonstrations(folder, shards, list(texts), {field.name: field.choices for field in layout.fields}, ranges)
