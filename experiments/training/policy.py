"""All of an agent but its weights and words, as pure functions. Equal policies share their compiled programs."""

from dataclasses import dataclass
from typing import Any

import jax

from ...agents import actor
from ...agents.networks.agent import DESCRIBING, Agent, Percept
from ...agents.networks.places import Layout, heat_of
from ...agents.update import Params, cast


@dataclass(frozen=True)
class Policy:
    agent: Agent
    layout: Layout
    speech_length: int
    caption_length: int
    temperature: float

    def start(self, key: jax.Array) -> actor.ActorState:
        return actor.start_episode(self.agent, key)

    def learned(self, params: Params, image: jax.Array, text: jax.Array) -> jax.Array | None:
        """Maps that stand in for the agent's own, for the words beyond its vocabulary."""
        return None

    def act(
        self,
        params: Params,
        state: actor.ActorState,
        image: jax.Array,
        text: jax.Array,
        sensed: jax.Array | None = None,
    ) -> tuple[actor.ActorState, actor.Decision]:
        learned = self.learned(params, image, text)
        return actor.act(self.agent, params, state, image, text, self.speech_length, self.temperature, learned, sensed)

    def describe(self, params: Params, percept: Percept) -> jax.Array:
        """Its inner speech, as tokens."""
        bound = self.agent.bind({"params": cast(params, self.agent.config.dtype)})
        return bound.speak(percept, DESCRIBING, self.caption_length)

    def heat(self, focus: jax.Array) -> jax.Array:
        """Where the first slot points: `[frame, row, column]`."""
        return self.layout.as_grid(heat_of(focus[:, 0]).clip(0, 1))

    def step(self, params: Params, memory: Any, image: Any, tokens: Any, filmed: bool) -> tuple[Any, Any, Any, dict]:
        """`act`, as a compiled world calls it."""
        memory, (movement, speech, percept) = self.act(params, memory, image, tokens)
        film = {"heat": self.heat(percept.focus), "inner_speech": self.describe(params, percept)} if filmed else {}
        return memory, movement, speech, film
