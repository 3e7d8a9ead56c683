"""Reads any Minari dataset of images, instructions and actions."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .episodes import Demonstration
from .errors import InputError, require
from .frame_captions import checksum
from .importing import Recording, Role, chosen_episodes, chosen_parts
from .observations import Observed, Source, may_change_frames
from .selection import Selection
from .spaces import action_fields, at, is_text, leaves, name_of

CHOSEN = "chosen_action"  # among the infos: what a noisy demonstrator meant to do


def _open(name: str) -> Any:
    minari = require("minari", extra="minari")
    try:
        folder = next((p for p in (Path(name), Path(name, "data")) if (p / "metadata.json").is_file()), None)
        return minari.MinariDataset(folder) if folder else minari.load_dataset(name)
    except FileNotFoundError:
        raise InputError(f"{name} is neither a local Minari dataset nor the folder of one.") from None
    except (ValueError, KeyError, AssertionError, ImportError, NotImplementedError) as error:
        raise InputError(f"Minari cannot open {name}: {type(error).__name__}: {error}") from None


def _role(space: Any) -> Role:
    if is_text(space):
        return "text"
    if space.dtype == np.uint8 and len(space.shape) == 3 and space.shape[-1] == 3:
        return "camera"
    return "state" if space.shape is not None and len(space.shape) < 2 else "unusable"


def _texts(strings: Sequence[str | bytes]) -> list[str]:
    return [each.decode() if isinstance(each, bytes) else str(each) for each in strings]


class MinariDataset:
    """A `Dataset`. `name` is the id of a local one, or its folder."""

    def __init__(self, name: str, selection: Selection = Selection()) -> None:
        self._dataset = dataset = _open(name)
        self._keys = {name_of(keys): keys for keys, _ in leaves(dataset.observation_space)}
        self._spaces = {part: at(dataset.observation_space, keys) for part, keys in self._keys.items()}
        roles = {part: _role(space) for part, space in self._spaces.items()}
        if str(getattr(dataset.env_spec, "entry_point", "")).startswith("minigrid.") and "direction" in roles:
            roles["direction"] = "needless"  # no mission refers to its compass
        self.parts, (self.fields, self._speech) = chosen_parts(roles, selection), action_fields(dataset.action_space)
        self.fps: float | None = None
        unread = (self.parts.text, *selection.leave_out)
        self._other_texts = [name for name, role in roles.items() if role == "text" and name not in unread]
        self.name, self.height, self.numbers = dataset.id, selection.height, list(range(len(dataset)))
        self.chosen = chosen_episodes(self.numbers, selection)
        self._records = list(dataset.storage.get_episode_metadata(dataset.episode_indices[self.chosen]))
        self.steps = int(sum(record["total_steps"] for record in self._records))
        is_image = require("minari.dataset.minari_storage", extra="minari").is_image_space
        in_jpeg = [
            name for name in self.parts.cameras if dataset.storage.jpeg_encoding and is_image(self._spaces[name])
        ]
        if others := in_jpeg and [name for name in self.parts.cameras if name not in in_jpeg]:
            raise InputError(f"Minari stored {in_jpeg[0]} as JPEG, and not {others[0]}. Give --leave-out for either.")
        self._is_jpeg, self.action_names = bool(in_jpeg), list[str]()

    def files(self) -> list[Path]:
        """The metadata is left out, since Minari rewrites it."""
        paths = sorted(Path(self._dataset.storage.data_path).rglob("*"))
        return [path for path in paths if path.is_file() and path.name != "metadata.json"]

    def _read(self, episode: Any) -> Demonstration:
        count, chosen = len(episode.rewards), (episode.infos or {}).get(CHOSEN, episode.actions)
        seen = {name: at(episode.observations, keys) for name, keys in self._keys.items()}
        for name in self.parts.cameras:
            if (shape := np.shape(seen[name])) != (needed := (count + 1, *self._spaces[name].shape)):
                raise ValueError(f"its {count} steps need images of shape {needed}, and have {shape}.")

        def movement(actions: Any) -> np.ndarray:
            columns = [np.reshape(at(actions, f.keys)[:count], (count, -1))[:, f.position] for f in self.fields]
            return np.stack(columns, axis=1, dtype=float)

        def speech(actions: Any) -> list[str] | None:
            return None if self._speech is None else _texts(at(actions, self._speech)[:count])

        return Demonstration(
            images={name: seen[name][:count] for name in self.parts.cameras},
            instructions=_texts(seen[self.parts.text][:count]),
            actions=movement(chosen),
            scenes=None,
            rewards=episode.rewards,
            speech=speech(chosen),
            executed_actions=movement(episode.actions),
            executed_speech=speech(episode.actions),
            states={name: seen[name][:count] for name in self.parts.states},
        )

    def episodes(self) -> Iterator[Recording]:
        stored = self._dataset.iterate_episodes(self._dataset.episode_indices[self.chosen])
        for number, episode in zip(self.chosen, stored, strict=True):
            try:
                if len(episode.rewards):
                    yield Recording(number, self._read(episode))
            except (ValueError, IndexError, KeyError) as error:
                raise InputError(f"Episode {number} does not match the dataset's spaces: {error}") from None

    def pictures(self, number: int, place: int) -> list[np.ndarray]:
        return [images[place] for images in self._read(self._dataset[number]).images.values()]

    def notes(self) -> Iterator[tuple[str, str]]:
        """The texts among its observations that are not the instruction."""
        indices = self._dataset.episode_indices[self.chosen]
        for episode in self._dataset.iterate_episodes(indices) if self._other_texts else ():
            for name in self._other_texts:
                yield from ((name, text) for text in set(_texts(at(episode.observations, self._keys[name]))))

    def _source(self, first_frame: np.ndarray) -> Source | None:
        if (spec := self._dataset.env_spec) is None:
            return None
        wrappers = tuple(each.name for each in spec.additional_wrappers if may_change_frames(each.entry_point))
        first = next(record for record in self._records if record["total_steps"])
        return Source(spec.id, dict(spec.kwargs), wrappers, first.get("seed"), checksum(first_frame))

    def observed(self, first_frame: np.ndarray) -> Observed:
        spaces = [self._spaces[name] for name in self.parts.cameras]
        bounds = min(int(space.low.min()) for space in spaces), max(int(space.high.max()) for space in spaces)
        return Observed(range=bounds, jpeg=self._is_jpeg, source=self._source(first_frame))
