"""The captioner: the encoder q(y|x) and, if it is semi-supervised, the prior p(y) and a model of log p(x|y)."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...data.vocabulary import END
from ...losses import VmpoDuals, contrastive_log_likelihood, sequence_log_prob
from ..config import ImageModelConfig, Method, VisionConfig
from .image_model import Autoencoder, CodeDecoder
from .language import Decoder, Grounder, Grounding, LanguagePrior
from .parts import Vision


class View(NamedTuple):
    image: jax.Array
    grounding: Grounding
    summary: jax.Array  # [frame, width]


class Classifier(nn.Module):
    """Scores every caption against every image, by how surely each of its words is found somewhere in the image."""

    vocabulary_size: int

    @nn.compact
    def __call__(self, grounding: Grounding, tokens: jax.Array) -> jax.Array:
        """`[..., caption, length]` to `scores[..., caption, image]`."""
        scale = self.param("scale", nn.initializers.ones, ())
        offset = self.param("offset", nn.initializers.zeros, (self.vocabulary_size,))
        log_presence = nn.log_sigmoid(scale * (grounding.keys @ grounding.words.T).max(axis=1) + offset)
        words = jnp.arange(self.vocabulary_size)
        bags = (tokens[..., None] == words).any(axis=-2) & (words > END)
        return bags.astype(log_presence.dtype) @ log_presence.T


class Captioner(nn.Module):
    """Only the parts that `method` uses have parameters. The encoder is the same for all."""

    config: VisionConfig
    vocabulary_size: int
    method: Method = "contrastive"
    image_model: ImageModelConfig = ImageModelConfig()

    @nn.nowrap
    def _vision(self) -> nn.Module:
        return Vision(self.config)

    def setup(self) -> None:
        config = self.config
        self.vision = self._vision()
        self.grounder = Grounder(self.vocabulary_size, config.word_width)
        self.decoder = Decoder(self.vocabulary_size, config.decoder_width, config.word_width)
        self.prior = LanguagePrior(self.vocabulary_size, config.decoder_width)
        self.classifier = Classifier(self.vocabulary_size)
        self.autoencoder = Autoencoder(self.image_model)
        self.code_decoder = CodeDecoder(self.image_model, self.vocabulary_size)
        self.dual_values = self.param("duals", nn.initializers.ones, (2,))

    def look(self, image: jax.Array) -> View:
        grid = self.vision(image)
        return View(image, self.grounder(grid), grid.max(axis=1) - 2)

    def caption_logits(self, view: View, tokens: jax.Array) -> jax.Array:
        """q(y|x) for `tokens`, `[frame, text, length]`."""
        return self.decoder(view.grounding, view.summary, tokens)

    def describe(
        self, view: View, keys: jax.Array | None, shape: tuple[int, int], temperature: float = 1.0
    ) -> jax.Array:
        """`[frame, *shape]` tokens drawn from q(y|x), where `shape` is (texts, length). Greedy without keys."""
        return self.decoder.sample(view.grounding, view.summary, keys, shape, temperature)

    def prior_logits(self, tokens: jax.Array) -> jax.Array:
        return self.prior(tokens)

    def log_likelihood(self, view: View, tokens: jax.Array) -> jax.Array:
        """log p(x|y), or eq. 9 in its place, for `tokens`, `[frame, text, length]`. Returns `[frame, text]`."""
        if self.method == "contrastive":
            return contrastive_log_likelihood(self.classifier(view.grounding, tokens.swapaxes(0, 1))).T
        frames, texts, length = tokens.shape
        codes = jnp.repeat(self.autoencoder.encode(view.image).codes.reshape(frames, -1), texts, axis=0)
        logits = self.code_decoder(tokens.reshape(-1, length), codes)
        return sequence_log_prob(logits, codes, jnp.ones(codes.shape, bool)).reshape(frames, texts)

    def imagine(self, key: jax.Array, tokens: jax.Array, grid: tuple[int, int], temperature: float) -> jax.Array:
        """An image of `grid` cells from p(x|y) for each of `tokens`, `[image, length]`, with values from 0 to 1."""

        def step(captioner: Captioner, codes: jax.Array, cell: jax.Array) -> tuple[jax.Array, None]:
            logits = captioner.code_decoder(tokens, codes)[:, cell].astype(jnp.float32) / temperature
            return codes.at[:, cell].set(jax.random.categorical(jax.random.fold_in(key, cell), logits)), None

        cells = jnp.arange(grid[0] * grid[1])
        scan = nn.scan(step, variable_broadcast="params", split_rngs={"params": False})
        codes, _ = scan(self, jnp.zeros((len(tokens), len(cells)), jnp.int32), cells)
        return jnp.clip(self.autoencoder.decode(codes.reshape(-1, *grid)), 0, 1)

    def duals(self) -> VmpoDuals:
        return VmpoDuals(*self.dual_values)

    def __call__(self, image: jax.Array, text: jax.Array) -> None:
        """Touches every parameter, for `init`."""
        view = self.look(image[None])
        self.caption_logits(view, text[None, None])
        if self.method != "supervised":
            self.prior_logits(text[None])
            self.log_likelihood(view, text[None, None])
        if self.method == "generative":
            self.autoencoder(image[None])
