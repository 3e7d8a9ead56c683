"""The agent: vision, fusion with text, a recurrent core, a movement policy and a language policy."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ..augment import shifted
from ..config import NetworkConfig
from .flow import Chunking, Denoiser
from .language import Decoder, Grounder, Grounding, Guide, following
from .layers import Dense
from .lstm import Lstm, Memory
from .parts import Vision, fusion_of
from .places import Layout, places

ANSWERING, DESCRIBING = range(2)
TAUGHT = "taught"  # among the parameters: an embedding for each word beyond the network's vocabulary
OBJECT_KEYPOINTS = 4  # they tell how the thing that is pointed at lies, more finely than its heat map does


class Percept(NamedTuple):
    """What the agent makes of each frame, with lanes and time flattened into one axis."""

    grid: jax.Array  # [frame, cell, feature]: the vision network's output
    grounding: Grounding
    focus: jax.Array  # [frame, slot, cell]: where the instruction points, from 0 to 1
    thought: jax.Array  # [frame, core_width]: what the policies act on


def scaled_state(state: jax.Array, spans: Sequence[tuple[float, float]]) -> jax.Array:
    """Each span becomes −1 to 1. A number that never changed in training is ignored, since nothing has taught what
    its changes mean."""
    low, high = np.array(spans, np.float32).T
    gain = np.divide(2, high - low, out=np.zeros_like(low), where=high > low)
    return gain * (state.reshape(-1, len(low)) - (low + high) / 2)


def draw_choices(logits: Sequence[jax.Array], keys: jax.Array, temperature: float) -> list[jax.Array]:
    """From each field's `[frame, action, choice]` to its `[frame, action]`, with a key for each frame."""
    scaled = jnp.concatenate(logits, axis=-1).astype(jnp.float32) / temperature
    scaled += jax.vmap(lambda key: jax.random.gumbel(key, scaled.shape[1:]))(keys)
    ends = np.cumsum([field.shape[-1] for field in logits[:-1]], dtype=int)
    return [field.argmax(axis=-1) for field in jnp.split(scaled, ends, axis=-1)]


class Agent(nn.Module):
    config: NetworkConfig
    vocabulary_size: int
    movement_sizes: tuple[int, ...]  # the choices of each field that is not continuous
    uncaptioned: tuple[int, ...] = ()  # the tokens that only demonstrations use
    chunking: Chunking | None = None  # if any field is continuous
    state_spans: tuple[tuple[float, float], ...] = ()  # of each number that it senses
    layout: Layout = Layout()

    def setup(self) -> None:
        config, width = self.config, self.config.core_width
        self.vision: nn.Module = Vision(config)
        self.fusion = fusion_of(config)
        self.grounder, self.speech_grounder = (
            Grounder(self.vocabulary_size, config.word_width, self.uncaptioned) for _ in range(2)
        )
        self.keypoint_maps = Dense(OBJECT_KEYPOINTS + config.keypoints)
        self.join = Dense(width)
        self.core = Lstm(config.memory_width, config.longest_memory)
        self.think = Dense(width)
        self.controller = Lstm(width)
        self.movement_head = Dense(sum(self.movement_sizes), kernel_init=nn.initializers.zeros)
        self.denoiser = Denoiser()
        self.purpose = nn.Embed(2, width)
        self.decoder = Decoder(self.vocabulary_size, config.decoder_width, config.word_width, config.fusion_heads)

    @property
    def continuous(self) -> tuple[int, ...]:
        """The places of the continuous fields in an action."""
        return self.chunking.fields if self.chunking else ()

    @property
    def discrete(self) -> tuple[int, ...]:
        return tuple(sorted(set(range(len(self.movement_sizes) + len(self.continuous))) - set(self.continuous)))

    @nn.nowrap
    def blank_memory(self, *lanes: int) -> Memory:
        shape = (*lanes, self.config.memory_width)
        return tuple(jnp.zeros(shape, self.config.dtype) for _ in range(2 if self.config.memory_width else 0))

    @property
    def plan_length(self) -> int:
        """The steps that are played, or the whole chunk if every field is continuous."""
        return self.config.actions_per_observation * (1 if self.discrete else 2)

    @nn.nowrap
    def blank_plan(self) -> jax.Array:
        shape = self.plan_length, len(self.discrete) + len(self.continuous)
        return jnp.zeros(shape, jnp.float32 if self.continuous else jnp.int32)

    def _dimming(self, focus: jax.Array) -> jax.Array:
        """In training it is mostly slight, and now and then enough to put a camera's heat map out.

        No demonstration comes close to a held-out object, so its word fades from near by, where a known one never does.
        """
        shape = (len(self.layout.by_camera(focus)), *focus.shape[:2])
        if not self.has_rng("dropout"):
            return jnp.ones(shape)
        is_noisy = jax.random.bernoulli(self.make_rng("dropout"), self.config.heat_noise, (len(focus), 1))
        return jnp.exp(-(is_noisy * jax.random.exponential(self.make_rng("dropout"), shape) ** 2) / 2)

    def _shifted(self, image: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The frames, moved at random in training, and by how many cells. An encoder's features cannot be moved."""
        if not (self.config.max_shift and self.has_rng("dropout") and image.dtype == jnp.uint8):
            return image, jnp.zeros((len(image), 2))
        image, pixels = shifted(self.make_rng("dropout"), image, self.config.max_shift)
        return image, pixels / self.config.cell_size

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
        """Takes `[lane, time, ...]` images, tokens, episode starts and states, and the maps of any `learned` words.

        With `fixed_fit`, no gradient reaches the fit of words and cells through the instruction.
        """
        image, shift = self._shifted(image.reshape(-1, *image.shape[2:]))
        grid = self.vision(image)
        grounding = self.grounder(grid)
        if self.has_variable("params", TAUGHT):
            fit = jnp.einsum("vw,fcw->fvc", self.get_variable("params", TAUGHT), grounding.keys)
            learned = nn.log_sigmoid(fit - self.get_variable("params", "fusion")["threshold"])
        grounding = grounding._replace(learned=learned)
        heard = jax.lax.stop_gradient(grounding) if fixed_fit else grounding
        encoding, focus = (part[:, 0] for part in self.fusion(grid, heard, text.reshape(len(grid), 1, -1)))
        of_object, of_scene = jnp.split(2 * self.keypoint_maps(grid).swapaxes(1, 2), [OBJECT_KEYPOINTS], axis=1)
        parts = [encoding, places(focus, of_object, of_scene, self.layout, self._dimming(focus), shift)]
        if self.state_spans and state is not None:
            parts.append(2 * jnp.arcsinh(scaled_state(state, self.state_spans)))
        inputs = nn.gelu(self.join(jnp.concatenate(parts, axis=-1, dtype=grid.dtype)))
        if self.config.memory_width:
            memory, outputs = self.core(memory, inputs.reshape(*first.shape, -1), first)
            inputs = jnp.concatenate([inputs, outputs.reshape(len(grid), -1)], axis=-1)
        return memory, Percept(grid, grounding, focus, nn.gelu(self.think(inputs)))

    def glimpse(self, image: jax.Array) -> Percept:
        """Of frames seen on their own, with no instruction. That is enough to describe them."""
        grid = self.vision(image)
        focus = jnp.ones((len(grid), self.config.fusion_heads, grid.shape[1]), grid.dtype)
        return Percept(grid, self.grounder(grid), focus, jnp.zeros((len(grid), self.config.core_width), grid.dtype))

    def movement_logits(self, percept: Percept) -> list[jax.Array]:
        """For each discrete field, `[frame, action, choice]`."""
        if not self.movement_sizes:
            return []
        actions, frames = self.config.actions_per_observation, len(percept.thought)
        plans = jnp.repeat(percept.thought[:, None], actions, axis=1)
        if actions > 1:
            blank = jnp.zeros_like(percept.thought)
            plans += self.controller((blank, blank), plans, jnp.zeros((frames, actions), bool))[1]
        return jnp.split(self.movement_head(plans), np.cumsum(self.movement_sizes[:-1], dtype=int), axis=-1)

    def plan(self, percept: Percept, state: jax.Array | None, keys: jax.Array, temperature: float) -> jax.Array:
        """Draws `[frame, action, field]`. Choices count up from zero, and continuous numbers are in their own units."""
        fields: dict[int, jax.Array] = {}
        if self.discrete:
            fields |= zip(self.discrete, draw_choices(self.movement_logits(percept), keys, temperature), strict=True)
        if chunking := self.chunking:
            noise = jax.vmap(lambda key: jax.random.normal(jax.random.fold_in(key, 1), (np.size(chunking.mean),)))(keys)
            chunk = chunking.decode(self.denoiser.sample(percept.thought, temperature * noise), state)
            fields |= zip(self.continuous, jnp.unstack(chunk[:, : self.plan_length], axis=-1), strict=True)
        return jnp.stack([fields[index] for index in sorted(fields)], axis=-1)

    def _topic(self, percept: Percept, purpose: int) -> tuple[Grounding, jax.Array, Guide | None]:
        """A description is of the frame alone, so that frames without an instruction can teach it."""
        grounding = percept.grounding if self.config.tied_speech else self.speech_grounder(percept.grid)
        context = jnp.broadcast_to(self.purpose.embedding[purpose], percept.thought.shape)
        if purpose == DESCRIBING:
            return grounding, context, None
        return grounding, context + percept.thought, partial(following, percept.focus)

    def speech_logits(self, percept: Percept, purpose: int, tokens: jax.Array) -> jax.Array:
        """Logits for `tokens`, `[frame, length]`, when ANSWERING aloud or DESCRIBING to itself."""
        grounding, context, guide = self._topic(percept, purpose)
        return self.decoder(grounding, context, tokens[:, None], guide)[:, 0]

    def speak(self, percept: Percept, purpose: int, length: int) -> jax.Array:
        """Greedy tokens, `[frame, length]`."""
        grounding, context, guide = self._topic(percept, purpose)
        return self.decoder.sample(grounding, context, None, (1, length), guide=guide)[:, 0]

    def __call__(self, image: jax.Array, text: jax.Array) -> None:
        """Touches every parameter, for `init`."""
        first, state = jnp.ones((1, 1), bool), jnp.zeros(len(self.state_spans))
        _, percept = self.perceive(self.blank_memory(1), image[None, None], text[None, None], first, state=state)
        self.movement_logits(percept)
        if self.chunking:
            self.denoiser(percept.thought, jnp.zeros((1, 1, np.size(self.chunking.mean))), jnp.zeros((1, 1)))
        self.speech_logits(percept, ANSWERING, text[None])
        self.fusion.match_instructions(percept.grid, percept.grounding, text[None], 1)
        self.fusion.match_captions(percept.grid, percept.grounding, text[None], 1, word_pairs=False)
