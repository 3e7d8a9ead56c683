"""The agent: vision, fusion with text, a recurrent core, a movement policy and a language policy."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ..config import NetworkConfig
from .fusion import Fused, Fusion
from .language import Decoder, Grounder, Grounding
from .layers import Dense
from .parts import Vision, fusion_of

Memory = tuple[jax.Array, jax.Array]  # the LSTM's cell and output, `[lane, width]`
ANSWERING, DESCRIBING = range(2)
MAX_STATE = 2  # where the demonstrations span −1 to 1


class Percept(NamedTuple):
    """What the agent makes of each frame, with lanes and time flattened into one axis."""

    grid: jax.Array  # [frame, cell, feature]: the vision network's output
    grounding: Grounding
    focus: jax.Array  # [frame, slot, cell]: where the instruction points, from 0 to 1
    thought: jax.Array  # [frame, core_width]: what the policies act on


class Lstm(nn.Module):
    width: int
    longest_memory: int = 0

    @nn.compact
    def __call__(self, memory: Memory, inputs: jax.Array, first: jax.Array) -> tuple[Memory, jax.Array]:
        """An LSTM over `[lane, time, ...]`, which forgets everything at the `first` step of an episode."""
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (self.width, 4 * self.width))

        def step(memory: Memory, inputs: tuple[jax.Array, jax.Array]) -> tuple[Memory, jax.Array]:
            projected, first = inputs
            cell, output = (jnp.where(first[:, None], 0, part) for part in memory)
            write, keep, read, new = jnp.split(projected + output @ kernel, 4, axis=-1)
            cell = nn.sigmoid(keep) * cell + nn.sigmoid(write) * jnp.tanh(new)
            output = nn.sigmoid(read) * jnp.tanh(cell)
            return (cell, output), output

        projected = Dense(4 * self.width)(inputs).swapaxes(0, 1)
        if self.longest_memory:
            # A unit that keeps and writes with these odds averages its input over that many steps.
            log_odds = np.linspace(-2 * np.log(self.longest_memory), np.log(self.longest_memory), self.width).clip(0)
            projected += np.concatenate([-log_odds, log_odds, np.zeros(2 * self.width)]).astype(projected.dtype)
        memory = jax.tree.map(lambda part: part.astype(projected.dtype), memory)  # at `init`, weights are float32
        memory, outputs = jax.lax.scan(step, memory, (projected, first.T))
        return memory, outputs.swapaxes(0, 1)


class Agent(nn.Module):
    config: NetworkConfig
    vocabulary_size: int
    movement_sizes: tuple[int, ...]
    uncaptioned: tuple[int, ...] = ()  # the tokens that only demonstrations use
    continuous: tuple[int, ...] = ()  # the fields whose choices are bins
    state_spans: tuple[tuple[float, float], ...] = ()  # of each number that it senses

    @nn.nowrap
    def _parts(self) -> tuple[nn.Module, Fusion, tuple[int, ...]]:
        return Vision(self.config), fusion_of(self.config), self.uncaptioned

    def setup(self) -> None:
        config, width = self.config, self.config.core_width
        self.vision, self.fusion, unfitted = self._parts()
        self.grounder, self.speech_grounder = (
            Grounder(self.vocabulary_size, config.word_width, unfitted) for _ in range(2)
        )
        self.glance = Dense(config.glance_width)
        self.surroundings = Dense(width // 2)
        self.proprioception = Dense(width // 2)
        self.core = Lstm(width, config.longest_memory)
        self.think = Dense(width)
        self.controller = Lstm(width)
        self.movement_head = Dense(sum(self.movement_sizes), kernel_init=nn.initializers.zeros)
        self.purpose = nn.Embed(2, width)
        self.decoder = Decoder(self.vocabulary_size, config.decoder_width, config.word_width, config.fusion_heads)

    @nn.nowrap
    def blank_memory(self, *lanes: int) -> Memory:
        shape = (*lanes, self.config.core_width)
        return jnp.zeros(shape, self.config.dtype), jnp.zeros(shape, self.config.dtype)

    @nn.nowrap
    def split_fields(self, logits: jax.Array) -> list[jax.Array]:
        return jnp.split(logits, np.cumsum(self.movement_sizes[:-1]), axis=-1)

    def _fuse(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> tuple[Fused, jax.Array]:
        """What the policy gets: the frame as the text meets it, and a narrow view of each cell."""
        return self.fusion(grid, grounding, tokens), self.glance(grid)

    def _feel(self, state: Any) -> jax.Array:
        """A number that never changed in training is ignored, since nothing has taught what its changes mean."""
        low, high = np.array(self.state_spans, np.float32).T
        gain = np.divide(2, high - low, out=np.zeros_like(low), where=high > low)
        scaled = (gain * (state.reshape(-1, len(low)) - (low + high) / 2)).clip(-MAX_STATE, MAX_STATE)
        return nn.relu(self.proprioception(scaled.astype(self.config.dtype)))

    def perceive(
        self,
        memory: Memory,
        image: jax.Array,
        text: jax.Array,
        first: jax.Array,
        learned: jax.Array | None = None,
        state: jax.Array | None = None,
    ) -> tuple[Memory, Percept]:
        """Takes `[lane, time, ...]` images, tokens, episode starts and states, and the maps of any `learned` words."""
        grid = self.vision(image.reshape(-1, *image.shape[2:]))
        grounding = self.grounder(grid)._replace(learned=learned)
        fused, glance = self._fuse(grid, grounding, text.reshape(len(grid), 1, -1))
        surroundings = nn.relu(self.surroundings(glance.reshape(len(grid), -1)))
        felt = [self._feel(state)] if self.state_spans else []
        inputs = jnp.concatenate([fused.encoding[:, 0], surroundings, *felt], axis=-1)
        memory, outputs = self.core(memory, inputs.reshape(*first.shape, -1), first)
        thought = nn.relu(self.think(jnp.concatenate([inputs, outputs.reshape(len(grid), -1)], axis=-1)))
        return memory, Percept(grid, grounding, fused.focus[:, 0], thought)

    def movement_logits(self, percept: Percept) -> list[jax.Array]:
        """For each field, `[frame, action, choice]`."""
        actions, frames = self.config.actions_per_observation, len(percept.thought)
        plans = jnp.repeat(percept.thought[:, None], actions, axis=1)
        if actions > 1:
            plans += self.controller(self.blank_memory(frames), plans, jnp.zeros((frames, actions), bool))[1]
        return self.split_fields(self.movement_head(plans))

    def _topic(self, percept: Percept, purpose: int) -> tuple[Grounding, jax.Array]:
        grounding = percept.grounding if self.config.tied_speech else self.speech_grounder(percept.grid)
        return grounding, percept.thought + self.purpose.embedding[purpose]

    def _attention(self, percept: Percept, purpose: int) -> dict[str, Any]:
        # Free to look away from what it was asked about, an agent without captions may never learn its colours.
        return {"focus": percept.focus, "heeds": purpose == ANSWERING and self.config.grounded_speech}

    def speech_logits(self, percept: Percept, purpose: int, tokens: jax.Array) -> jax.Array:
        """Logits for `tokens`, `[frame, length]`, when ANSWERING aloud or DESCRIBING to itself."""
        return self.decoder(*self._topic(percept, purpose), tokens[:, None], **self._attention(percept, purpose))[:, 0]

    def speak(self, percept: Percept, purpose: int, length: int, keys: jax.Array | None = None) -> jax.Array:
        """Tokens, `[frame, length]`: sampled with a key for each frame, or else greedy."""
        topic, attention = self._topic(percept, purpose), self._attention(percept, purpose)
        return self.decoder.sample(*topic, keys, (1, length), **attention)[:, 0]

    def glimpse(self, image: jax.Array) -> Percept:
        """Of frames seen on their own, with no thought, and no instruction to say where to look."""
        grid = self.vision(image)
        focus = jnp.ones((len(grid), self.config.fusion_heads, grid.shape[1]), grid.dtype)
        return Percept(grid, self.grounder(grid), focus, jnp.zeros((len(grid), self.config.core_width), grid.dtype))

    def __call__(self, image: jax.Array, text: jax.Array) -> None:
        """Touches every parameter, for `init`."""
        first, state = jnp.ones((1, 1), bool), jnp.zeros(len(self.state_spans))
        _, percept = self.perceive(self.blank_memory(1), image[None, None], text[None, None], first, state=state)
        self.movement_logits(percept)
        self.speech_logits(percept, ANSWERING, text[None])
        self.fusion.match_instructions(percept.grid, percept.grounding, text[None], 1)
        self.fusion.match_captions(percept.grid, percept.grounding, text[None], 1, word_pairs=False)
