"""A trained agent at work, one timestep at a time. It calls the same `act` as the batched rollouts do."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import dm_env
import jax
import numpy as np

from ...agents import actor
from ...agents.config import ActingConfig
from ...data.errors import InputError
from ...data.observations import as_pixels, through_jpeg
from ...data.places import local_folder
from ...data.spaces import leaves, name_of
from ...data.vocabulary import PAD, join_characters
from ...envs.house.world import check_seed
from ..config.settings import validated
from ..runtime import compilation_cache
from ..runtime.vouching import CARDS
from ..runtime.workspace import STAGE_FILE
from ..training.models import WEIGHTS, Policy, TrainedAgent, open_agent
from ..words.learning import learn
from .acting import inner_speech_of, policy_key

FRAMES_PER_CALL = 32


@lru_cache(maxsize=4)
def _compiled(policy: Policy, caption_length: int) -> tuple[Callable[..., Any], ...]:
    def act(params: Any, state: Any, seed: int, starting: jax.Array, image: jax.Array, text: jax.Array) -> Any:
        """`starting` is the number of the episode that each lane begins, or -1 where it goes on."""
        fresh = jax.vmap(lambda episode: actor.start_episode(policy.agent, policy_key(seed, episode)))(starting)
        state = jax.tree.map(lambda new, old: jax.vmap(jax.lax.select)(starting >= 0, new, old), fresh, state)
        return policy.act(params, state, image, text)

    def point(params: Any, images: jax.Array, tokens: jax.Array) -> jax.Array:
        state = jax.vmap(lambda _: actor.start_episode(policy.agent, jax.random.key(0)))(images)
        return policy.act(params, state, images, jax.numpy.tile(tokens, (len(images), 1)))[1].percept.focus

    return jax.jit(act), jax.jit(partial(inner_speech_of, policy.agent, caption_length)), jax.jit(point)


def _is_text(value: Any) -> bool:
    array = np.asarray(value)
    return array.size > 0 and isinstance(array.flat[0], str | bytes)


def _parts(observation: Any) -> dict[str, Any]:
    """By dotted name. A list is one part, and so is a tuple of strings: a batch's instructions."""

    def is_part(node: Any) -> bool:
        return isinstance(node, list) or (isinstance(node, tuple) and all(isinstance(item, str) for item in node))

    return {name_of(keys): value for keys, value in leaves(observation, is_leaf=is_part)}


class Actor:
    """Acts on dm_env timesteps. Its nth episode draws as that of a batched evaluation with the same seed does."""

    def __init__(self, model: TrainedAgent, seed: int = 0) -> None:
        check_seed(seed)
        compilation_cache.turn_on()
        self._seed, self._episodes, self._batched = seed, 0, False
        self._state: actor.ActorState | None = None
        self._decision: actor.Decision | None = None
        self._act, self._describe, self._point = _compiled(model.policy, model.caption_length)
        self._warned: set[str] = set()
        self._become(model)

    def _become(self, model: TrainedAgent) -> None:
        self.model, self._params = model, jax.device_put(model.params)
        self._tokens = lru_cache(maxsize=4096)(self._encode)

    def learn(self, word: str, images: Any, boxes: Any) -> None:
        """From now on `word` names what is in the boxes: one for each image, as left, top, right and bottom, in pixels.

        It takes one image or more, of the size that the agent sees. If it raises, the agent is as it was.
        """
        self._become(learn(self.model, word, images, boxes))

    def save(self, folder: str | Path) -> None:
        """Stores the agent with all that it has learned, for `load_agent` and the commands."""
        for name in (WEIGHTS, STAGE_FILE, *CARDS):
            if Path(folder, name).exists():
                raise InputError(f"{folder} holds a model or other work already. Choose another folder, or delete it.")
        self.model.save(local_folder(folder))

    def reset(self) -> None:
        """Forgets the episode so far. An episode's first timestep does the same."""
        self._state = self._decision = None

    def _encode(self, text: str) -> np.ndarray:
        if new := [
            word for word in dict.fromkeys(self.model.vocabulary.unknown_words(text)) if word not in self._warned
        ]:
            self._warned.update(new)
            warnings.warn(f"The agent does not know {', '.join(map(repr, new))} in {text!r}.", stacklevel=4)
        return self.model.hear([text])[0]

    def _find(self, parts: dict[str, Any], role: str, fits: Callable[[Any], bool]) -> Any:
        """Where the agent's dataset had it, or under the name of its role, or as the only part that fits.

        A camera that had a name of its own is never replaced by another, and no part by one that training left out.
        """
        own = name_of(self.model.observed.keys.get(role, (role,)))
        parts = {name: part for name, part in parts.items() if name not in self.model.observed.left_out}
        fitting = list(filter(fits, parts.values())) if role == "text" or own == role else []
        found = [parts[name] for name in (own, role) if name in parts][:1] or fitting
        if len(found) != 1:
            raise InputError(
                f"The agent was trained on the {role} under {own!r}, and the observation has {list(parts)}."
            )
        return found[0]

    def _as_in_training(self, images: Any) -> np.ndarray:
        model = self.model
        pixels = as_pixels(images, model.width, model.height, model.observed.range)
        return through_jpeg(pixels) if model.observed.jpeg else pixels

    def see(self, observation: Any) -> tuple[np.ndarray, Any]:
        """The image and the instruction of an observation, or those of a batch, as they were in training."""
        model, parts = self.model, _parts(observation)
        image = self._find(parts, "image", lambda part: np.shape(part)[-3:] == (model.height, model.width, 3))
        return self._as_in_training(image), self._find(parts, "text", _is_text)

    def hears(self, observation: Any) -> Any:
        return self._find(_parts(observation), "text", _is_text)

    def act(self, timestep: dm_env.TimeStep) -> dict[str, Any]:
        """Each number of the action under its name, and speech under `text`.

        For a batch, the image, the text and the step type have a leading axis, and so has each part of the action.
        """
        image, text = self.see(timestep.observation)
        batched = image.ndim == 4
        images, texts = (image, list(text)) if batched else (image[None], [text])
        if len(texts) != len(images) or (batched and isinstance(text, str)):
            raise InputError(f"A batch of {len(images)} images needs as many instructions.")
        first = np.broadcast_to(np.asarray(timestep.step_type) == dm_env.StepType.FIRST, len(images))
        action, self._batched = self.choose(images, texts, first), batched
        return action if self._batched else {name: values[0] for name, values in action.items()}

    def choose(self, images: np.ndarray, texts: Sequence[Any], first: np.ndarray) -> dict[str, Any]:
        """`act`, for a batch of what `see` gave."""
        model, lanes, self._batched = self.model, len(images), True
        if self._state is None or first.all():
            blank = jax.eval_shape(partial(actor.start_episode, model.module), jax.random.key(0))
            self._state = jax.tree.map(lambda field: np.zeros((lanes, *field.shape), field.dtype), blank)
            first = np.ones(lanes, bool)
        elif len(self._state.time) != lanes:
            raise InputError(f"The batch had {len(self._state.time)} lanes and now has {lanes}. Call `reset` first.")
        starting = np.where(first, self._episodes + first.cumsum() - 1, -1).astype(np.int32)
        self._episodes += int(first.sum())
        rows = [self._tokens(text.decode() if isinstance(text, bytes) else str(text)) for text in texts]
        tokens = np.full((lanes, max(map(len, rows))), PAD, np.int32)
        for padded, row in zip(tokens, rows, strict=True):
            padded[: len(row)] = row
        self._state, self._decision = self._act(self._params, self._state, self._seed, starting, images, tokens)
        movement, speech = jax.device_get(self._decision[:2])
        action: dict[str, Any] = {}
        for (name, (low, high)), choices in zip(model.movement.items(), movement.T, strict=True):
            binned = name in model.ranges
            action[name] = np.interp(choices, (low, high), model.ranges[name]) if binned else np.int32(low) + choices
        return {**action, "text": tuple(join_characters(model.vocabulary.decode(tokens)) for tokens in speech)}

    def inner_speech(self) -> Any:
        """How the agent describes the last frame to itself: a string, or one for each lane of a batch."""
        if self._decision is None:
            return ""
        texts = tuple(map(self.model.vocabulary.decode, np.asarray(self._describe(self._params, self._decision))))
        return texts if self._batched else texts[0]

    @property
    def _grid(self) -> tuple[int, ...]:
        return tuple(-(-side // self.model.network.cell_size) for side in (self.model.height, self.model.width))

    def _as_grid(self, cells: np.ndarray) -> np.ndarray:
        """Where a user's vision network has other cells, they come as one row."""
        return cells.reshape(len(cells), *(self._grid if cells[0].size == np.prod(self._grid) else (1, -1)))

    def attention(self) -> np.ndarray:
        """How much the words that it hears point at each cell of the last frame: `[row, column]`, from 0 to 1.

        A batch has a leading axis.
        """
        if self._decision is None:
            return np.zeros(self._grid)
        focus = self._as_grid(np.asarray(self._decision.percept.focus, np.float32).max(axis=1))
        return focus if self._batched else focus[0]

    def heat_of(self, focus: Any) -> np.ndarray:
        """The first slot's. A focus is its heat map squared, and scaled so that it sums to the map's peak."""
        first = np.asarray(focus, np.float32)[:, 0]
        relative = np.sqrt(first / (first.max(axis=1, keepdims=True) + 1e-30))
        return self._as_grid((first.sum(axis=1, keepdims=True) * relative).clip(0, 1))

    def last_heat(self) -> np.ndarray:
        """`heat`, for each lane's last frame and instruction."""
        assert self._decision is not None
        return self.heat_of(self._decision.percept.focus)

    def heat(self, text: str, images: Any, *, warns: bool = True) -> np.ndarray:
        """Where `text` points in each of `images`: `[image, row, column]`, from 0 to 1. One image needs no batch.

        The text may be a word or a whole instruction. An episode that is under way is not disturbed.
        """
        pixels = self._as_in_training(images)
        frames = pixels.reshape(-1, *pixels.shape[-3:])
        tokens = self._tokens(text) if warns else self.model.hear([text])[0]
        chunks = np.resize(np.arange(len(frames)), (-(-len(frames) // FRAMES_PER_CALL), FRAMES_PER_CALL))
        focus = np.concatenate([self._point(self._params, frames[rows], tokens) for rows in chunks])
        heat = self.heat_of(focus[: len(frames)])
        return heat if pixels.ndim == 4 else heat[0]


def load_agent(agent: str | Path, seed: int = 0, acting: ActingConfig | None = None) -> Actor:
    """`agent` is an agent's folder, or the name of one that is shipped. `seed` is for the sampling of its movements.

    `acting` replaces the rules that its card has.
    """
    model = open_agent(agent)
    return Actor(replace(model, acting=validated(ActingConfig, acting or model.acting, "acting")), seed)
