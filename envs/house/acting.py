"""An agent as a compiled policy in the house."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...data.vocabulary import END
from ..examiner import Contestant, PureAgent
from .phrases import OTHER_WORDS, SILENCE, answer_of
from .types import MOVEMENT_RANGES, Action, Observation, State


def params_of(who: Contestant, phrases: Sequence[str]) -> tuple[Any, np.ndarray, np.ndarray]:
    """Its weights, the tokens of each phrase, and what each word answers. None is a constant of the program."""
    return who.params, who.hear(phrases), np.array([answer_of(word) for word in who.words], np.int32)


@dataclass(frozen=True)
class AgentPolicy:
    """It takes the observation alone. A filmed one also records the scene, and what the agent made of it."""

    agent: PureAgent
    filmed: bool = False

    def start(self, key: jax.Array, state: State) -> Any:
        return self.agent.start(key)

    def __call__(
        self, params: Any, memory: Any, observation: Observation, state: State, ids: jax.Array
    ) -> tuple[Any, Action, dict[str, Any]]:
        weights, phrases, answers = params
        heard = phrases[observation.text]
        memory, choices, said, record = self.agent.step(weights, memory, observation.image, heard, self.filmed)
        speech = jnp.where(said[:, 0] == END, SILENCE, jnp.where(said[:, 1] == END, answers[said[:, 0]], OTHER_WORDS))
        movement = {name: choices[:, index] + low for index, (name, (low, _)) in enumerate(MOVEMENT_RANGES.items())}
        if self.filmed:
            record |= {"scene": state.scene, "text": observation.text, "said": said, "image": observation.image}
        return memory, Action(**movement, speech=speech), record
