"""The captioner's losses, on paired data and on images alone."""

import jax
import optax

from ..data.batches import CaptionerBatch
from ..data.vocabulary import PAD
from ..losses import (
    caption_reward,
    mention_loss,
    reconstruction_loss,
    sequence_kl,
    sequence_log_prob,
    token_cross_entropy,
    vmpo_loss,
)
from .augment import Augmentation
from .config import UnpairedConfig
from .networks.captioner import Captioner
from .networks.image_model import Autoencoder
from .networks.language import FIRST_THRESHOLD, mentions
from .update import Metrics, Objective, Params, cast

# An image's codes hold far more nats than a caption, and would take up all of the clipped gradient.
LIKELIHOOD_WEIGHTS = {"contrastive": 0.3, "generative": 0.05}


def _paired_losses(online: Captioner, image: jax.Array, tokens: jax.Array) -> Metrics:
    view, mask = online.look(image), tokens != PAD
    losses = {"caption": token_cross_entropy(online.caption_logits(view, tokens[:, None])[:, 0], tokens, mask)}
    losses["mention"] = mention_loss(*mentions(view.grounding, tokens, FIRST_THRESHOLD))
    if online.method != "supervised":
        losses["prior"] = token_cross_entropy(online.prior_logits(tokens), tokens, mask)
        losses["likelihood"] = -online.log_likelihood(view, tokens[:, None]).mean()
    return losses


def _unpaired_losses(
    online: Captioner, sampler: Captioner, config: UnpairedConfig, image: jax.Array, length: int, key: jax.Array
) -> Metrics:
    """The sampler captions the images and rewards its captions."""
    view = sampler.look(image)
    tokens = sampler.describe(view, jax.random.split(key, len(image)), (config.samples, length))
    mask = tokens != PAD
    sampler_logits = sampler.caption_logits(view, tokens)
    sampler_log_q = sequence_log_prob(sampler_logits, tokens, mask)
    log_prior = sampler_log_q  # leaves the KL term at zero, without running the prior
    if config.prior_weight:
        log_prior = sequence_log_prob(sampler.prior_logits(tokens), tokens, mask)
    rewards = caption_reward(sampler.log_likelihood(view, tokens), sampler_log_q, log_prior, config.prior_weight)
    view = online.look(image)
    logits = online.caption_logits(view, tokens)
    log_q, kl = sequence_log_prob(logits, tokens, mask), sequence_kl(sampler_logits, logits, mask)
    return {
        "unpaired": vmpo_loss(log_q, rewards, kl, online.duals(), kl_bound=config.kl_bound),
        "unpaired_likelihood": -online.log_likelihood(view, tokens[:, :1]).mean(),
    }


def captioner_objective(
    captioner: Captioner, unpaired: UnpairedConfig | None, augment: Augmentation, frozen: Params = None
) -> Objective:
    """Without `unpaired` it uses paired data alone. `frozen` holds parts that are used and not trained.

    The carry is the sampler: a moving average of the weights.
    """
    weights = {"caption": 1.0, "mention": 1.0}
    if captioner.method != "supervised":
        weights |= {"prior": 1.0, "likelihood": LIKELIHOOD_WEIGHTS[captioner.method]}
    if unpaired:
        weights |= {"unpaired": unpaired.weight, "unpaired_likelihood": unpaired.weight * weights["likelihood"]}

    def bind(params: Params) -> Captioner:
        return captioner.bind({"params": cast(params | (frozen or {}), captioner.config.dtype)})

    def losses(params: Params, average: Params, batch: CaptionerBatch, key: jax.Array) -> tuple[Metrics, Params]:
        paired_key, sample_key = jax.random.split(key)
        online = bind(params)
        values = _paired_losses(online, augment(paired_key, batch.image), batch.caption)
        if not unpaired:
            return values, params
        values |= _unpaired_losses(online, bind(average), unpaired, batch.unpaired, batch.caption.shape[1], sample_key)
        return values, optax.incremental_update(params, average, 1 - unpaired.sampler_decay)

    return Objective(losses, weights)


def autoencoder_objective(autoencoder: Autoencoder, augment: Augmentation) -> Objective:
    """The VQ-VAE's, on a batch of images."""

    def losses(params: Params, carry: None, images: jax.Array, key: jax.Array) -> tuple[Metrics, None]:
        images = augment(key, images)
        quantized, reconstruction = autoencoder.bind({"params": params})(images)
        return {
            "reconstruction": reconstruction_loss(reconstruction, images),
            "codebook": quantized.codebook_loss,
            "commitment": quantized.commitment_loss,
        }, carry

    return Objective(losses, {"reconstruction": 30.0, "codebook": 1.0, "commitment": 0.25})
