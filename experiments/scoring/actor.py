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

from ...agents.config import ActingConfig
from ...data.compiling import lightly_jit
from ...data.errors import InputError
from ...data.places import local_folder
from ...data.vocabulary import PAD, join_characters
from ...envs.keys import check_seed
from ..config.settings import validated
from ..config.stored import STAGE_FILE
from ..runtime import compilation_cache
from ..runtime.vouching import CARDS
from ..training.models import WEIGHTS, TrainedAgent
from ..training.policy import Policy
from ..words.opening import open_agent
from ..words.teaching import forget, learn
from .photos import lesson_of
from .plans import Plans
from .refusals import check_instruction, check_units
from .senses import Seen, frames_of, see, see_later, stacked

FRAMES_PER_CALL = 32


@lru_cache(maxsize=4)
def _compiled(policy: Policy) -> tuple[Callable[..., Any], ...]:
    def point(params: Any, images: jax.Array, tokens: jax.Array) -> jax.Array:
        state = jax.vmap(lambda _: policy.start(jax.random.key(0)))(images)
        texts, sensed = jnp.tile(tokens, (len(images), 1)), jnp.zeros((len(images), len(policy.agent.state_spans)))
        return policy.heat(policy.act(params, state, images, texts, sensed)[1].percept.focus)

    return lightly_jit(policy.describe), lightly_jit(policy.heat), lightly_jit(point)


class Actor:
    """Acts on dm_env timesteps. Its nth episode draws as that of a batched evaluation with the same seed does.

    It refuses an instruction that names nothing it knows. Scoring is not `strict`, so that a control can still try.
    """

    def __init__(self, model: TrainedAgent, seed: int = 0, *, strict: bool = True) -> None:
        check_seed(seed)
        compilation_cache.turn_on()
        self._seed, self._episodes, self._batched, self._strict = seed, 0, False, strict
        self._plans: Plans | None = None
        self._warned: set[str] = set()
        self._become(model)

    def _become(self, model: TrainedAgent) -> None:
        self.model, self._params, self._policy = model, jax.device_put(model.weights), model.policy
        self._describe, self._heat, self._point = _compiled(self._policy)
        self._tokens = lru_cache(maxsize=4096)(self._encode)
        self._check = lru_cache(maxsize=4096)(partial(check_instruction, model))

    def learn(self, word: str, images: Any, boxes: Any = None) -> None:
        """From now on `word` names what all these images show. A word that it has learned before gets more examples.

        The images are as the agent sees them, and several cameras' come by name. `boxes` may mark the object in each,
        by its left, top, right and bottom or by a click's x and y, in pixels. If it raises, the agent is as it was.
        """
        self._become(learn(self.model, word, lesson_of(self.model, images, boxes)))

    def forget(self, word: str) -> None:
        """Undoes all `learn` of this word."""
        self._become(forget(self.model, word))

    def save(self, folder: str | Path) -> None:
        """Stores the agent with all that it has learned, for `load_agent` and the commands."""
        for name in (WEIGHTS, STAGE_FILE, *CARDS):
            if Path(folder, name).exists():
                raise InputError(f"{folder} holds a model or other work already. Choose another folder, or delete it.")
        self.model.save(local_folder(folder))

    def reset(self) -> None:
        """Forgets the episode so far. An episode's first timestep does the same."""
        self._plans = None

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
        plans = self._plans
        if plans and not np.any(first) and (plans.lead or not plans.is_due()):  # this call does not wait for a frame
            batched, lanes = self._batched, len(plans.times)
            seen = see_later(self.model, observation, (lanes,) * batched, plans.is_due())
        else:
            seen = self.see(observation)
            batched = seen.image.ndim == 4
            lanes = len(seen.image) if batched else 1
        if not batched:
            seen = seen._replace(text=[seen.text]) if callable(seen.image) else stacked([seen])
        elif isinstance(seen.text, str) and lanes == 1:  # as LeRobot's control loop gives it
            seen = seen._replace(text=[seen.text])
        if isinstance(seen.text, str) or len(seen.text) != lanes:
            raise InputError(f"A batch of {lanes} images needs as many instructions.")
        action, self._batched = self.choose(seen, np.broadcast_to(first, lanes)), batched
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
        model, lanes, self._batched = self.model, len(first), True
        texts = [text.decode() if isinstance(text, bytes) else str(text) for text in seen.text]
        for text in dict.fromkeys(texts) if self._strict else ():
            self._check(text)
        state = seen.state.reshape(lanes, seen.state.shape[-1])
        # A simulation that has blown up is a failed episode, and no reason to stop scoring.
        check_units(model, state if self._strict else state[first])
        rows = list(map(self._tokens, texts))
        if self._plans is None or (first.all() and len(self._plans.times) != lanes):
            self._plans, first = Plans(model, self._seed, lanes), np.ones(lanes, bool)
        elif len(self._plans.times) != lanes:
            raise InputError(f"The batch had {len(self._plans.times)} lanes and now has {lanes}. Call `reset` first.")
        starting = np.where(first, self._episodes + first.cumsum() - 1, -1).astype(np.int32)
        self._episodes += int(first.sum())
        tokens = np.full((lanes, max(map(len, rows))), PAD, np.int32)
        for padded, row in zip(tokens, rows, strict=True):
            padded[: len(row)] = row
        # A caller may draw its next frame into the same array while this one is still being looked at.
        image = seen.image.copy() if self._plans.lead and not callable(seen.image) else seen.image

        def observe() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            return (image() if callable(image) else image).reshape(lanes, model.height, model.width, 3), tokens, state

        movement, speech = self._plans.step(self._policy, self._params, starting, observe)
        action: dict[str, Any] = {}
        for (name, (low, _)), values in zip(model.movement.items(), movement.T, strict=True):
            action[name] = values.astype(float) if name in model.ranges else (low + values).astype(np.int32)
        return {**action, "text": tuple(join_characters(model.vocabulary.decode(tokens)) for tokens in speech)}

    @property
    def _percept(self) -> Any:
        """Of the last frames that it looked at, if there are any."""
        return self._plans.decision.percept if self._plans and self._plans.decision else None

    def inner_speech(self) -> Any:
        """How the agent describes the last frame that it looked at: a string, or one for each lane of a batch."""
        if self._percept is None:
            return ""
        texts = tuple(map(self.model.vocabulary.decode, np.asarray(self._describe(self._params, self._percept))))
        return texts if self._batched else texts[0]

    def attention(self) -> np.ndarray:
        """How much the words that it hears point at each cell of that frame: `[row, column]`, from 0 to 1.

        A batch has a leading axis.
        """
        layout = self.model.layout
        if self._percept is None:
            return np.zeros((layout.rows, sum(layout.columns)))
        focus = layout.as_grid(np.asarray(self._percept.focus, np.float32).max(axis=1))
        return focus if self._batched else focus[0]

    def last_heat(self) -> np.ndarray:
        """`heat`, for the frame that each lane last looked at, and its instruction."""
        return np.asarray(self._heat(self._percept.focus))

    def heat(self, text: str, images: Any, *, warns: bool = True) -> np.ndarray:
        """Where `text` points in each of `images`: `[image, row, column]`, from 0 to 1. One image needs no batch.

        The text may be a word or a whole instruction. Several cameras' images come by name, and their maps lie side by
        side. An episode that is under way is not disturbed.
        """
        pixels = frames_of(self.model, images)
        frames = pixels.reshape(-1, *pixels.shape[-3:])
        tokens = self._tokens(text) if warns else self.model.hear([text])[0]
        size = FRAMES_PER_CALL if pixels.ndim == 4 else 1
        chunks = np.resize(np.arange(len(frames)), (-(-len(frames) // size), size))
        heat = np.concatenate([self._point(self._params, frames[rows], tokens) for rows in chunks])[: len(frames)]
        return heat if pixels.ndim == 4 else heat[0]


def load_agent(agent: str | Path, seed: int = 0, acting: ActingConfig | None = None) -> Actor:
    """`agent` is an agent's folder, or the name of one that is shipped. `seed` is for the sampling of its movements.

    `acting` replaces the temperature that its card has.
    """
    model = open_agent(agent)
    return Actor(replace(model, acting=validated(ActingConfig, acting or model.acting, "acting")), seed)
