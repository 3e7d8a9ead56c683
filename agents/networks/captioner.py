"""The captioner: the encoder q(y|x), the language prior p(y) and the contrastive classifier of A.1."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...data.vocabulary import END
from ...losses import VmpoDuals
from ..config import NetworkConfig
from .language import Decoder, Grounder, Grounding, LanguagePrior, shift_right
from .vision import Vision


class View(NamedTuple):
    grid: jax.Array
    grounding: Grounding
    summary: jax.Array  # [frame, width]


class Classifier(nn.Module):
    """Scores every caption against every image, as a product of two embeddings."""

    vocabulary_size: int
    width: int

    @nn.compact
    def __call__(self, summary: jax.Array, tokens: jax.Array) -> jax.Array:
        """`[image, width]` and `[..., caption, length]` to `scores[..., caption, image]`."""
        embed = nn.Embed(self.vocabulary_size, self.width // 2, embedding_init=nn.initializers.normal(0.5))
        # Each word with the one before, so that "red drum" is more than "red" and "drum".
        pairs = jnp.concatenate([embed(tokens), embed(shift_right(tokens))], axis=-1)
        text = (nn.relu(nn.Dense(self.width)(pairs)) * (tokens > END)[..., None]).sum(axis=-2)
        return nn.Dense(self.width)(text) @ nn.Dense(self.width)(summary).T / self.width


class Captioner(nn.Module):
    config: NetworkConfig
    vocabulary_size: int

    def setup(self) -> None:
        config = self.config
        self.vision = Vision(config)
        self.grounder = Grounder(self.vocabulary_size, config.word_width)
        self.decoder = Decoder(self.vocabulary_size, config.decoder_width, config.word_width)
        self.prior = LanguagePrior(self.vocabulary_size, config.decoder_width)
        self.classifier = Classifier(self.vocabulary_size, config.vision_width)
        self.dual_values = self.param("duals", nn.initializers.ones, (2,))

    def look(self, image: jax.Array) -> View:
        grid = self.vision(image)
        return View(grid, self.grounder(grid), grid.max(axis=1) - 2)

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

    def scores(self, view: View, tokens: jax.Array) -> jax.Array:
        return self.classifier(view.summary, tokens)

    def duals(self) -> VmpoDuals:
        return VmpoDuals(*self.dual_values)

    def __call__(self, image: jax.Array, text: jax.Array) -> None:
        """Touches every parameter, for `init`."""
        view = self.look(image[None])
        self.caption_logits(view, text[None, None])
        self.prior_logits(text[None])
        self.scores(view, text[None])
