"""A trained agent at work: in batched lanes, and one step at a time through dm_env. Both call the same `act`."""

from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import dm_env
import jax
import jax.numpy as jnp
import numpy as np

from ...agents import actor
from ...agents.networks.agent import DESCRIBING
from ...agents.networks.vision import CELL
from ...agents.update import cast
from ...data.errors import InputError
from ...data.vocabulary import END
from ...envs.house.phrases import OTHER_WORDS, SILENCE, answer_of
from ...envs.house.types import MOVEMENT_RANGES, Action, Observation, State
from ...envs.house.world import EVALUATION, World, check_seed, episode_key
from ..training.models import TrainedAgent, open_agent


def policy_key(seed: int | jax.Array, episode: int | jax.Array) -> jax.Array:
    """The key from which a policy draws in an evaluation episode."""
    return jax.random.fold_in(episode_key(EVALUATION, seed, episode), 100)


def _inner_speech(model: TrainedAgent, params: Any, decision: actor.Decision) -> jax.Array:
    bound = model.module.bind({"params": cast(params, model.network.dtype)})
    return bound.speak(decision.percept, DESCRIBING, model.caption_length)


@dataclass(frozen=True)
class AgentPolicy:
    """The agent as a policy for `Player`. It takes the observation alone."""

    model: TrainedAgent
    world: World
    filmed: bool = False
    """Record the scene and what the agent says, aloud and to itself."""
    explores: bool = False
    """Sample freely, and record what it heard and chose."""

    def __post_init__(self) -> None:
        if {name: tuple(bounds) for name, bounds in self.model.movement.items()} != MOVEMENT_RANGES:
            raise InputError(f"This agent's actions are {self.model.movement}, and the house's {MOVEMENT_RANGES}.")

    def start(self, key: jax.Array, state: State) -> actor.ActorState:
        return actor.start_episode(self.model.module, key)

    def __call__(
        self, params: Any, memory: Any, observation: Observation, state: State, ids: jax.Array
    ) -> tuple[Any, Action, dict[str, Any]]:
        model = self.model
        text = jnp.asarray(model.vocabulary.encode(self.world.phrases, model.text_length))[observation.text]
        memory, decision = actor.act(
            model.module, params, memory, observation.image, text, model.speech_length, self.explores
        )

        first, second = decision.speech[:, 0], decision.speech[:, 1]
        answers = jnp.array([answer_of(word) for word in model.vocabulary.words])
        speech = jnp.where(first == END, SILENCE, jnp.where(second == END, answers[first], OTHER_WORDS))
        movement = {name: decision.movement[:, i] + low for i, (name, (low, _)) in enumerate(model.movement.items())}
        record: dict[str, Any] = {}
        if self.explores:
            record = {"text": text, "movement": decision.movement, "speech": decision.speech}
        if self.filmed:
            record = {"scene": state.scene, "text": observation.text, "speech": decision.speech}
            record["inner_speech"] = _inner_speech(model, params, decision)
        return memory, Action(**movement, speech=speech), record


@lru_cache(maxsize=4)
def _compiled(model: TrainedAgent) -> tuple[Any, Any]:
    act = partial(actor.act, model.module, speech_length=model.speech_length)
    return jax.jit(act), jax.jit(partial(_inner_speech, model))


class Actor:
    """Acts in `innerspeech.envs.make`'s environments. Its nth episode draws as a batched evaluation's does."""

    def __init__(self, model: TrainedAgent, seed: int = 0) -> None:
        check_seed(seed)
        self.model = model
        self._seed, self._episodes = seed, 0
        self._state: actor.ActorState | None = None
        self._decision: actor.Decision | None = None
        self._params = jax.device_put(model.params)
        self._act, self._describe = _compiled(model)

    def reset(self) -> None:
        """Forgets the episode so far. An episode's first timestep does the same."""
        self._state = self._decision = None

    def act(self, timestep: dm_env.TimeStep) -> dict[str, Any]:
        model, image = self.model, np.asarray(timestep.observation["image"])
        if image.shape != (model.height, model.width, 3):
            raise InputError(
                f"This agent sees {model.width}×{model.height} RGB images, and got an array of shape {image.shape}."
            )
        if self._state is None or timestep.first():
            state = actor.start_episode(model.module, policy_key(self._seed, self._episodes))
            self._state, self._episodes = jax.tree.map(lambda field: field[None], state), self._episodes + 1
        text = model.vocabulary.encode([str(timestep.observation["text"])], model.text_length)
        self._state, self._decision = self._act(self._params, self._state, image[None], text)
        movement, speech = jax.device_get(self._decision[:2])
        action: dict[str, Any] = {}
        for (name, (low, high)), choice in zip(model.movement.items(), movement[0], strict=True):
            binned = name in model.ranges
            action[name] = np.interp(choice, (low, high), model.ranges[name]) if binned else np.int32(low + choice)
        return {**action, "text": model.vocabulary.decode(speech[0])}

    def inner_speech(self) -> str:
        """How the agent describes the last frame to itself."""
        if self._decision is None:
            return ""
        return self.model.vocabulary.decode(np.asarray(self._describe(self._params, self._decision))[0])

    def attention(self) -> np.ndarray:
        """How much the words that it hears point at each cell of the last frame: `[row, column]`, from 0 to 1."""
        grid = -(-self.model.height // CELL), -(-self.model.width // CELL)
        if self._decision is None:
            return np.zeros(grid)
        return np.asarray(self._decision.percept.focus[0], np.float32).max(axis=0).reshape(grid)


def load_agent(agent: str | Path, seed: int = 0) -> Actor:
    """`agent` is a run's agent folder, or `pretrained`. `seed` is for the sampling of its movements."""
    return Actor(open_agent(agent), seed)
