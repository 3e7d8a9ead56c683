"""Any Minari dataset of images, instructions and actions, as demonstrations."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .demonstrations import seal_demonstrations, step_dtype, write_demonstration_shard
from .errors import InputError, require
from .frame_captions import checksum
from .observations import Observed, Source, may_change_frames, thumbnail
from .shards import file_digest
from .spaces import Field, Keys, action_fields, at, leaves, name_of

BINS = 21  # of a continuous action
OUTLYING = 0.005  # the share of a field's values, at each end, that may be taken for outliers
CROWDING = 4  # they are, if they make its span this many times as wide
OPENINGS = 64  # episodes whose first frames make the thumbnail
SHARD_BYTES = 2**27
CHOSEN = "chosen_action"  # among the infos: what a noisy demonstrator meant to do

T = TypeVar("T")


class Layout(NamedTuple):
    """Where a dataset keeps what an agent needs."""

    image: Keys
    instruction: Keys
    fields: list[Field]
    speech: Keys | None


def _only(found: Sequence[Keys], wanted: str | None, what: str, option: str, space: Any) -> Keys:
    matching = [keys for keys in found if wanted in (None, name_of(keys))]
    if len(matching) > 1:
        raise InputError(
            f"Several observations are {what}: choose with {option} from {', '.join(map(name_of, found))}."
        )
    if not matching:
        raise InputError(f"No observation{f' named {wanted}' if wanted else ''} is {what}. The space is {space}.")
    return matching[0]


def _is_image(space: Any) -> bool:
    return space.dtype == np.uint8 and len(space.shape) == 3 and space.shape[-1] == 3


def layout_of(dataset: Any, image_key: str | None = None, text_key: str | None = None) -> Layout:
    spaces, observed = require("gymnasium.spaces", extra="minari"), dataset.observation_space
    images = [keys for keys, space in leaves(observed) if _is_image(space)]
    texts = [keys for keys, space in leaves(observed) if isinstance(space, spaces.Text)]
    fields, speech = action_fields(dataset.action_space)
    return Layout(
        _only(images, image_key, "an image (uint8, height × width × 3)", "--image-key", observed),
        _only(texts, text_key, "an instruction (Text)", "--text-key", observed),
        fields,
        speech,
    )


def _others(dataset: Any, layout: Layout) -> dict[str, Any]:
    used = (layout.image, layout.instruction)
    return {name_of(keys): space for keys, space in leaves(dataset.observation_space) if keys not in used}


def check_left_out(dataset: Any, layout: Layout, leave_out: Sequence[str]) -> None:
    """To choose one of several images or texts is to leave out the rest of them."""
    spaces, others = require("gymnasium.spaces", extra="minari"), _others(dataset, layout)
    if unknown := [name for name in leave_out if name not in others]:
        raise InputError(
            f"--leave-out has {unknown[0]}, and the other observations are: {', '.join(others) or 'none'}."
        )
    kept = [name for name, space in others.items() if not (_is_image(space) or isinstance(space, spaces.Text))]
    if str(getattr(dataset.env_spec, "entry_point", "")).startswith("minigrid."):
        kept = [name for name in kept if name != "direction"]  # no mission refers to its compass
    if set(kept) - set(leave_out):
        raise InputError(
            f"The agent takes one image and one instruction, and would not see {', '.join(kept)}. "
            f"If the task can be done without, give --leave-out {shlex.join(kept)}."
        )


def _source(dataset: Any, first_frame: np.ndarray) -> Source | None:
    if (spec := dataset.env_spec) is None:
        return None
    wrappers = tuple(each.name for each in spec.additional_wrappers if may_change_frames(each.entry_point))
    (first,) = dataset.storage.get_episode_metadata(dataset.episode_indices[:1])
    return Source(spec.id, dict(spec.kwargs), wrappers, first.get("seed"), checksum(first_frame))


def _observed(dataset: Any, layout: Layout, first_frames: Sequence[np.ndarray]) -> Observed:
    space = at(dataset.observation_space, layout.image)
    is_image_space = require("minari.dataset.minari_storage", extra="minari").is_image_space
    return Observed(
        keys={"image": layout.image, "text": layout.instruction},
        left_out=tuple(_others(dataset, layout)),
        range=(int(space.low.min()), int(space.high.max())),
        jpeg=bool(dataset.storage.jpeg_encoding and is_image_space(space)),
        source=_source(dataset, first_frames[0]),
        opening=thumbnail(np.stack(first_frames)),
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


def _values(field: Field, actions: Any) -> np.ndarray:
    values = np.asarray(at(actions, field.keys), float)
    return values.reshape(len(values), -1)[:, field.position]


def _episodes(dataset: Any, read: Callable[[Any], T]) -> Iterator[T]:
    for episode in dataset.iterate_episodes():
        try:
            if len(episode.rewards):
                yield read(episode)
        except (ValueError, IndexError, KeyError) as error:
            raise InputError(f"Episode {episode.id} does not match the dataset's spaces: {error}") from None


def _chosen(episode: Any) -> Any:
    return (episode.infos or {}).get(CHOSEN, episode.actions)


def _bins(dataset: Any, fields: Sequence[Field], report: Callable[[str], None]) -> dict[str, tuple[float, float]]:
    """The span of each continuous field's bins, which follows the data: a space may be far wider than its actions."""

    def read(episode: Any) -> np.ndarray:
        return np.stack([_values(field, _chosen(episode))[: len(episode.rewards)] for field in continuous])

    continuous, spans = [field for field in fields if field.continuous], {}
    parts = list(_episodes(dataset, read)) if continuous else []
    for field, values in zip(continuous, np.concatenate(parts, axis=1) if parts else (), strict=False):
        if not np.isfinite(values).all():
            raise InputError(f"{field.name} is {values[~np.isfinite(values)][0]} in a step. Mend or drop that episode.")
        if outside := np.count_nonzero((values < field.low) | (values > field.high)):
            report(f"{field.name}: clipped {outside:,} of {len(values):,} actions to {field.low:g} to {field.high:g}.")
        values = values.clip(field.low, field.high)
        low, high = spans[field.name] = _span(values, field)
        beyond = np.count_nonzero((values < low) | (values > high))
        clipped = f" {beyond:,} outlying actions are clipped to those." if beyond else ""
        report(f"{field.name}: {BINS} bins from {low:g} to {high:g}.{clipped}")
    return spans


def _span(values: np.ndarray, field: Field) -> tuple[float, float]:
    """From the lowest value to the highest, unless a few outliers would crowd the rest into a few bins."""
    low, high = values.min(), values.max()
    bulk = np.quantile(values, (OUTLYING, 1 - OUTLYING), method="nearest")
    if 0 < CROWDING * (bulk[1] - bulk[0]) < high - low:
        low, high = bulk
    if low < 0 < high:  # standing still must be a choice, so the bins widen until one is centred on zero
        below = int(np.clip(np.rint((BINS - 1) * low / (low - high)), 1, BINS - 2))
        step = max(-low / below, high / (BINS - 1 - below))
        low, high = -below * step, (BINS - 1 - below) * step
    return float(low), float(high)


def _choices(field: Field, actions: Any, spans: Mapping[str, tuple[float, float]]) -> np.ndarray:
    """Each step's choice, counting up from zero."""
    values = _values(field, actions)
    if field.continuous:
        low, high = spans[field.name]
        scaled = (np.nan_to_num(values).clip(field.low, field.high) - low) / ((high - low) or 1)
        return np.rint(scaled.clip(0, 1) * (BINS - 1))
    if not (inside := (values >= field.low) & (values <= field.high)).all():
        raise ValueError(
            f"{field.name} is {values[~inside][0]:g}, outside its space of {field.low:g} to {field.high:g}."
        )
    return values - field.low


def import_dataset(dataset: Any, layout: Layout, folder: Path, report: Callable[[str], None]) -> None:
    """Holds one shard of frames in memory at a time. `report` hears how continuous actions were binned."""
    texts, shape = {"": 0}, at(dataset.observation_space, layout.image).shape
    spans, first_frames = _bins(dataset, layout.fields, report), list[np.ndarray]()

    def numbered(strings: Sequence[str | bytes]) -> list[int]:
        return [texts.setdefault(s.decode() if isinstance(s, bytes) else str(s), len(texts)) for s in strings]

    def read(episode: Any) -> tuple[np.ndarray, np.ndarray]:
        count, images = len(episode.rewards), np.asarray(at(episode.observations, layout.image))
        if images.shape != (count + 1, *shape):
            raise ValueError(f"its {count} steps need images of shape {(count + 1, *shape)}, and have {images.shape}.")
        if not np.isfinite(episode.rewards).all():
            raise ValueError("a reward is not a finite number.")
        if len(first_frames) < OPENINGS:
            first_frames.append(images[0].copy())
        steps = np.zeros(count, step_dtype(len(layout.fields)))
        steps["first"][0], steps["reward"] = True, episode.rewards
        steps["text"] = numbered(at(episode.observations, layout.instruction)[:count])
        for prefix, actions in (("", _chosen(episode)), ("executed_", episode.actions)):
            steps[f"{prefix}movement"] = np.stack([_choices(f, actions, spans)[:count] for f in layout.fields], axis=1)
            if layout.speech is not None:
                steps[f"{prefix}speech"] = numbered(at(actions, layout.speech)[:count])
        return images[:count], steps

    shards, episodes = 0, _episodes(dataset, read)
    while pending := _one_shard(episodes):
        write_demonstration_shard(folder, shards, *map(np.concatenate, zip(*pending, strict=True)))
        shards += 1
    if not shards:
        raise InputError("The dataset holds no steps.")
    movement = {f.name: (0, BINS - 1) if f.continuous else (int(f.low), int(f.high)) for f in layout.fields}
    lengths = [each["total_steps"] for each in dataset.storage.get_episode_metadata(dataset.episode_indices)]
    details = {"observed": asdict(_observed(dataset, layout, first_frames))}
    empty = [number for number, length in enumerate(lengths) if not length]  # captions count them too
    seal_demonstrations(folder, shards, list(texts), movement, spans, **details, empty_episodes=empty)


def _one_shard(episodes: Iterator[tuple[np.ndarray, np.ndarray]]) -> list[tuple[np.ndarray, np.ndarray]]:
    taken, size = [], 0
    for episode in episodes:
        taken.append(episode)
        if (size := size + episode[0].nbytes) > SHARD_BYTES:
            break
    return taken


def dataset_digest(dataset: Any) -> list[str]:
    """Of its episodes' files. The metadata is left out, since Minari rewrites it."""
    files = sorted(path for path in Path(dataset.storage.data_path).rglob("*") if path.is_file())
    return [file_digest(path) for path in files if path.name != "metadata.json"]
