"""A trained agent at work, one timestep at a time. It calls the same `act` as the batched rollouts do."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import dm_env
import jax
import jax.numpy as jnp
import numpy as np

from ...agents import actor
from ...agents.config import ActingConfig
from ...agents.networks.places import heat_of
from ...data.errors import InputError
from ...data.places import local_folder
from ...data.vocabulary import PAD, join_characters
from ...envs.house.world import check_seed
from ..config.settings import validated
from ..runtime import compilation_cache
from ..runtime.vouching import CARDS
from ..runtime.workspace import STAGE_FILE
from ..training.models import WEIGHTS, Policy, TrainedAgent, open_agent
from ..words.learning import learn
from .acting import inner_speech_of, policy_key
from .refusals import check_instruction, check_units
from .senses import Seen, frames_of, see, stacked

FRAMES_PER_CALL = 32


@lru_cache(maxsize=4)
def _compiled(policy: Policy, caption_length: int) -> tuple[Callable[..., Any], ...]:
    def act(params: Any, state: Any, seed: int, starting: jax.Array, *observed: jax.Array) -> Any:
        """`starting` is the number of the episode that each lane begins, or -1 where it goes on."""
        fresh = jax.vmap(lambda episode: actor.start_episode(policy.agent, policy_key(seed, episode)))(starting)
        state = jax.tree.map(lambda new, old: jax.vmap(jax.lax.select)(starting >= 0, new, old), fresh, state)
        return policy.act(params, state, *observed)

    def point(params: Any, images: jax.Array, tokens: jax.Array) -> jax.Array:
        state = jax.vmap(lambda _: actor.start_episode(policy.agent, jax.random.key(0)))(images)
        texts, sensed = jnp.tile(tokens, (len(images), 1)), jnp.zeros((len(images), len(policy.agent.state_spans)))
        return policy.act(params, state, images, texts, sensed)[1].percept.focus

    return jax.jit(act), jax.jit(partial(inner_speech_of, policy.agent, caption_length)), jax.jit(point)


class Actor:
    """Acts on dm_env timesteps. Its nth episode draws as that of a batched evaluation with the same seed does.

    It refuses an instruction that names nothing it knows. Scoring is not `strict`, so that a control can still try.
    """

    def __init__(self, model: TrainedAgent, seed: int = 0, *, strict: bool = True) -> None:
        check_seed(seed)
        compilation_cache.turn_on()
        self._seed, self._episodes, self._batched, self._strict = seed, 0, False, strict
        self._state: actor.ActorState | None = None
        self._decision: actor.Decision | None = None
        self._act, self._describe, self._point = _compiled(model.policy, model.caption_length)
        self._warned: set[str] = set()
        self._become(model)

    def _become(self, model: TrainedAgent) -> None:
        self.model, self._params = model, jax.device_put(model.weights)
        self._tokens = lru_cache(maxsize=4096)(self._encode)
        self._check = lru_cache(maxsize=4096)(partial(check_instruction, model))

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

    def see(self, observation: Any) -> Seen:
        """The frame, the instruction and the state of an observation, or those of a batch, as they were in training."""
        return see(self.model, observation)

    def _step(self, observation: Any, first: Any) -> dict[str, Any]:
        seen = self.see(observation)
        if not (batched := seen.image.ndim == 4):
            seen = stacked([seen])
        elif isinstance(seen.text, str) and len(seen.image) == 1:  # as LeRobot's control loop gives it
            seen = seen._replace(text=[seen.text])
        if isinstance(seen.text, str) or len(seen.text) != len(seen.image):
            raise InputError(f"A batch of {len(seen.image)} images needs as many instructions.")
        action, self._batched = self.choose(seen, np.broadcast_to(first, len(seen.image))), batched
        return action if batched else {name: values[0] for name, values in action.items()}

    def act(self, timestep: dm_env.TimeStep) -> dict[str, Any]:
        """Each number of the action under its name, and speech under `text`.

        For a batch, the observation's parts and the step type have a leading axis, and so has each part of the action.
        """
        return self._step(timestep.observation, np.asarray(timestep.step_type) == dm_env.StepType.FIRST)

    def select_action(self, observation: Any) -> np.ndarray:
        """The action as one vector, in the units of the demonstrations. Call it at each step, and `reset` between
        episodes, as with a LeRobot policy. A batch has a leading axis."""
        action = self._step(observation, False)
        vector = np.stack([action[name] for name in self.model.movement], axis=-1)
        return vector.astype(np.float32) if self.model.ranges else vector

    def choose(self, seen: Seen, first: np.ndarray) -> dict[str, Any]:
        """`act`, for a batch of what `see` gave."""
        model, lanes, self._batched = self.model, len(seen.image), True
        texts = [text.decode() if isinstance(text, bytes) else str(text) for text in seen.text]
        for text in dict.fromkeys(texts) if self._strict else ():
            self._check(text)
        # A simulation that has blown up is a failed episode, and no reason to stop scoring.
        check_units(model, seen.state if self._strict else seen.state[first])
        rows = list(map(self._tokens, texts))
        if self._state is None or first.all():
            blank = jax.eval_shape(partial(actor.start_episode, model.module), jax.random.key(0))
            self._state = jax.tree.map(lambda field: np.zeros((lanes, *field.shape), field.dtype), blank)
            first = np.ones(lanes, bool)
        elif len(self._state.time) != lanes:
            raise InputError(f"The batch had {len(self._state.time)} lanes and now has {lanes}. Call `reset` first.")
        starting = np.where(first, self._episodes + first.cumsum() - 1, -1).astype(np.int32)
        self._episodes += int(first.sum())
        tokens = np.full((lanes, max(map(len, rows))), PAD, np.int32)
        for padded, row in zip(tokens, rows, strict=True):
            padded[: len(row)] = row
        observed = seen.image, tokens, seen.state
        self._state, self._decision = self._act(self._params, self._state, self._seed, starting, *observed)
        movement, speech = jax.device_get(self._decision[:2])
        action: dict[str, Any] = {}
        for (name, (low, _)), values in zip(model.movement.items(), movement.T, strict=True):
            action[name] = values.astype(float) if name in model.ranges else (low + values).astype(np.int32)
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
        """The first slot's."""
        return self._as_grid(np.asarray(heat_of(focus[:, 0])).clip(0, 1))

    def last_heat(self) -> np.ndarray:
        """`heat`, for each lane's last frame and instruction."""
        assert self._decision is not None
        return self.heat_of(self._decision.percept.focus)

    def heat(self, text: str, images: Any, *, warns: bool = True) -> np.ndarray:
        """Where `text` points in each of `images`: `[image, row, column]`, from 0 to 1. One image needs no batch.

        The text may be a word or a whole instruction. Several cameras' images come by name, and their maps lie side by
        side. An episode that is under way is not disturbed.
        """
        pixels = frames_of(self.model, images)
        frames = pixels.reshape(-1, *pixels.shape[-3:])
        tokens = self._tokens(text) if warns else self.model.hear([text])[0]
        chunks = np.resize(np.arange(len(frames)), (-(-len(frames) // FRAMES_PER_CALL), FRAMES_PER_CALL))
        focus = np.concatenate([self._point(self._params, frames[rows], tokens) for rows in chunks])
        heat = self.heat_of(focus[: len(frames)])
        return heat if pixels.ndim == 4 else heat[0]


def load_agent(agent: str | Path, seed: int = 0, acting: ActingConfig | None = None) -> Actor:
    """`agent` is an agent's folder, or the name of one that is shipped. `seed` is for the sampling of its movements.

    `acting` replaces the temperature that its card has.
    """
    model = open_agent(agent)
    return Actor(replace(model, acting=validated(ActingConfig, acting or model.acting, "acting")), seed)
