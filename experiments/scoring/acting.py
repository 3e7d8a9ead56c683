"""A trained agent as a compiled policy in the house."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from ...agents import actor
from ...agents.networks.agent import DESCRIBING, Agent
from ...agents.update import cast
from ...data.errors import InputError
from ...data.vocabulary import END
from ...envs.house.phrases import OTHER_WORDS, SILENCE, answer_of
from ...envs.house.types import MOVEMENT_RANGES, Action, Observation, State
from ...envs.house.world import EVALUATION, World, episode_key
from ..training.models import TrainedAgent


def policy_key(seed: int | jax.Array, episode: int | jax.Array) -> jax.Array:
    """The key from which a policy draws in an evaluation episode."""
    return jax.random.fold_in(episode_key(EVALUATION, seed, episode), 100)


def inner_speech_of(agent: Agent, length: int, params: Any, decision: actor.Decision) -> jax.Array:
    return agent.bind({"params": cast(params, agent.config.dtype)}).speak(decision.percept, DESCRIBING, length)


def check_fits_the_house(model: TrainedAgent) -> None:
    if {name: tuple(bounds) for name, bounds in model.movement.items()} != MOVEMENT_RANGES:
        raise InputError(
            f"This agent is of {model.origin.environment or 'a dataset'}, and its actions are not the house's. "
            "Score it in its own environment, with `innerspeech evaluate --env`."
        )
    cameras = model.observed.cameras
    if model.observed.states or len(cameras) > 1 or any(each.scaled != each.recorded for each in cameras):
        raise InputError(
            "This agent has states, several cameras or scaled frames, which the house's compiled episodes cannot give "
            "it. Score it with `innerspeech evaluate --env`."
        )


@dataclass(frozen=True)
class AgentPolicy:
    """The agent as a policy for `Player`. It takes the observation alone."""

    model: TrainedAgent
    world: World
    filmed: bool = False
    """Record the scene, what the agent sees, where it points, and what it says aloud and to itself."""
    more_phrases: tuple[str, ...] = ()
    """Instructions that are numbered on from the world's."""

    def __post_init__(self) -> None:
        check_fits_the_house(self.model)
        if self.model.observed.jpeg:
            raise InputError(
                "This agent was trained on JPEG frames, which the house's compiled episodes cannot show it. "
                "Train it on a dataset that was stored with jpeg_encoding=False."
            )

    def start(self, key: jax.Array, state: State) -> actor.ActorState:
        return actor.start_episode(self.model.module, key)

    def __call__(
        self, params: Any, memory: Any, observation: Observation, state: State, ids: jax.Array
    ) -> tuple[Any, Action, dict[str, Any]]:
        model = self.model
        phrases = model.hear((*self.world.phrases, *self.more_phrases))
        text = jnp.asarray(phrases)[observation.text]
        memory, decision = model.policy.act(params, memory, observation.image, text)

        first, second = decision.speech[:, 0], decision.speech[:, 1]
        answers = jnp.array([answer_of(word) for word in model.vocabulary.words])
        speech = jnp.where(first == END, SILENCE, jnp.where(second == END, answers[first], OTHER_WORDS))
        movement = {name: decision.movement[:, i] + low for i, (name, (low, _)) in enumerate(model.movement.items())}
        record: dict[str, Any] = {}
        if self.filmed:
            record = {"scene": state.scene, "text": observation.text, "speech": decision.speech}
            record |= {"image": observation.image, "focus": decision.percept.focus.astype(jnp.float32)}
            record["inner_speech"] = inner_speech_of(model.module, model.caption_length, params, decision)
        return memory, Action(**movement, speech=speech), record
