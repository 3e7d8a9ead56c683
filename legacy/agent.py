"""The agent of formats 1 to 3. It acts as it did, and does not train. A continuous number is one of 21 bins."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ..agents.config import RETIRED
from ..agents.networks.agent import ANSWERING, Agent, Percept, draw_choices, scaled_state
from ..agents.networks.language import Decoder, Grounder, Grounding, Guide, following
from ..agents.networks.layers import Dense
from ..agents.networks.lstm import Lstm, Memory
from ..agents.networks.parts import Vision
from .fusions import BindingFusion
from .parts import retired_fusion
from .vision import RetiredVision

MAX_STATE = 2  # where the demonstrations span −1 to 1


def _heeding(weights: jax.Array) -> jax.Array:
    """A grounded answer had to attend to where the first slot pointed."""
    return weights.at[..., 0].set(1 + nn.relu(weights[..., 0]))


class RetiredAgent(Agent):
    bins: tuple[tuple[int, float, float], ...] = ()  # each continuous field, and what its first and last bin stand for
    grounded_speech: bool = False
    glance_width: int = 4  # of each cell, as the policy saw it apart from the text

    def setup(self) -> None:
        config, width = self.config, self.config.core_width
        is_format_3 = not config.vision.startswith(RETIRED)
        self.vision, self.fusion = (Vision if is_format_3 else RetiredVision)(config), retired_fusion(config)
        # Without grounded speech, formats 1 and 2 fitted the words that no caption had to cells too.
        unfitted = self.uncaptioned if is_format_3 or self.grounded_speech else ()
        self.grounder, self.speech_grounder = (
            Grounder(self.vocabulary_size, config.word_width, unfitted) for _ in range(2)
        )
        self.glance = Dense(self.glance_width)
        self.surroundings, self.proprioception = Dense(width // 2), Dense(width // 2)
        self.core, self.controller = Lstm(width, config.longest_memory), Lstm(width)
        self.think, self.movement_head = Dense(width), Dense(sum(self.movement_sizes))
        self.purpose = nn.Embed(2, width)
        self.decoder = Decoder(self.vocabulary_size, config.decoder_width, config.word_width, config.fusion_heads)

    @nn.nowrap
    def blank_plan(self) -> jax.Array:
        return super().blank_plan().astype(jnp.float32 if self.bins else jnp.int32)

    def perceive(
        self,
        memory: Memory,
        image: jax.Array,
        text: jax.Array,
        first: jax.Array,
        learned: jax.Array | None = None,
        state: jax.Array | None = None,
        fixed_fit: bool = False,
    ) -> tuple[Memory, Percept]:
        grid = self.vision(image.reshape(-1, *image.shape[2:]))
        grounding = self.grounder(grid)._replace(learned=learned)
        captioned = ~jnp.isin(jnp.arange(self.vocabulary_size), jnp.array(self.uncaptioned, int))
        fused = self.fusion(grid, grounding._replace(captioned=captioned), text.reshape(len(grid), 1, -1))
        encoding, focus = (part[:, 0] for part in fused)
        # Binding fusion hid from the policy what it pointed at.
        glance = self.glance(grid) * (1 - focus.max(axis=1)[..., None] * isinstance(self.fusion, BindingFusion))
        parts = [encoding, nn.relu(self.surroundings(glance.reshape(len(grid), -1)))]
        if self.state_spans and state is not None:
            scaled = scaled_state(state, self.state_spans).clip(-MAX_STATE, MAX_STATE)
            parts.append(nn.relu(self.proprioception(scaled.astype(grid.dtype))))
        inputs = jnp.concatenate(parts, axis=-1)
        memory, outputs = self.core(memory, inputs.reshape(*first.shape, -1), first)
        thought = nn.relu(self.think(jnp.concatenate([inputs, outputs.reshape(len(grid), -1)], axis=-1)))
        return memory, Percept(grid, grounding, focus, thought)

    def plan(self, percept: Percept, state: jax.Array | None, keys: jax.Array, temperature: float) -> jax.Array:
        """A continuous number is the mean over the drawn bin and its two neighbours."""
        logits = self.movement_logits(percept)
        drawn = draw_choices(logits, keys, temperature)
        for index, low, high in self.bins:
            count = self.movement_sizes[index]
            is_near = jnp.abs(jnp.arange(count) - drawn[index][..., None]) <= 1
            values = np.linspace(low, high, count, dtype=np.float32)
            drawn[index] = nn.softmax(logits[index].astype(jnp.float32), where=is_near) @ values
        return jnp.stack(drawn, axis=-1)

    def _topic(self, percept: Percept, purpose: int) -> tuple[Grounding, jax.Array, Guide | None]:
        """It described a frame with its thought and its focus too."""
        grounding = percept.grounding if self.config.tied_speech else self.speech_grounder(percept.grid)

        def guide(weights: jax.Array) -> jax.Array:
            is_grounded = purpose == ANSWERING and self.grounded_speech
            return following(percept.focus, _heeding(weights) if is_grounded else weights)

        return grounding, percept.thought + self.purpose.embedding[purpose], guide
