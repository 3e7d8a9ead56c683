"""The captioner's losses, on paired data and on images alone."""

import jax
import optax

from ..data.batches import CaptionerBatch
from ..data.vocabulary import PAD
from ..losses import (
    caption_reward,
    caption_vmpo_loss,
    contrastive_log_likelihood,
    sequence_kl,
    sequence_log_prob,
    token_cross_entropy,
)
from .augment import augment
from .config import UnpairedConfig
from .networks.captioner import Captioner
from .update import Metrics, Objective, Params, cast

CLASSIFIER_WEIGHT = 0.5


def _bind(captioner: Captioner, params: Params) -> Captioner:
    return captioner.bind({"params": cast(params, captioner.config.dtype)})


def _paired_losses(online: Captioner, image: jax.Array, tokens: jax.Array, contrastive: bool) -> Metrics:
    view, mask = online.look(image), tokens != PAD
    losses = {"caption": token_cross_entropy(online.caption_logits(view, tokens[:, None])[:, 0], tokens, mask)}
    if contrastive:
        losses["prior"] = token_cross_entropy(online.prior_logits(tokens), tokens, mask)
        losses["classifier"] = -contrastive_log_likelihood(online.scores(view, tokens)).mean()
    return losses


def _unpaired_loss(
    online: Captioner,
    sampler: Captioner,
    config: UnpairedConfig,
    images: tuple[jax.Array, jax.Array],
    length: int,
    key: jax.Array,
) -> jax.Array:
    """The sampler captions the clean images and rewards its captions. The encoder learns on augmented ones."""
    clean, augmented = images
    view = sampler.look(clean)
    tokens = sampler.describe(view, jax.random.split(key, len(clean)), (config.samples, length), config.temperature)
    mask = tokens != PAD
    sampler_logits = sampler.caption_logits(view, tokens)
    rewards = caption_reward(
        contrastive_log_likelihood(sampler.scores(view, tokens.swapaxes(0, 1))).T,
        sequence_log_prob(sampler_logits, tokens, mask),
        sequence_log_prob(sampler.prior_logits(tokens), tokens, mask),
        config.prior_weight,
    )
    logits = online.caption_logits(online.look(augmented), tokens)
    log_q, kl = sequence_log_prob(logits, tokens, mask), sequence_kl(sampler_logits, logits, mask)
    return caption_vmpo_loss(log_q, rewards, kl, online.duals())


def captioner_objective(
    captioner: Captioner, contrastive: bool, unpaired: UnpairedConfig | None, flip: bool
) -> Objective:
    """Without `unpaired` it uses paired data alone. The carry is the sampler: an average of recent weights."""
    weights = {"caption": 1.0}
    if contrastive:
        weights |= {"prior": 1.0, "classifier": CLASSIFIER_WEIGHT}
    if unpaired:
        weights["unpaired"] = unpaired.weight

    def losses(params: Params, average: Params, batch: CaptionerBatch, key: jax.Array) -> tuple[Metrics, Params]:
        paired_key, unpaired_key, sample_key = jax.random.split(key, 3)
        online = _bind(captioner, params)
        values = _paired_losses(online, augment(paired_key, batch.image, flip), batch.caption, contrastive)
        if not unpaired:
            return values, params
        images = batch.unpaired, augment(unpaired_key, batch.unpaired, flip)
        sampler = _bind(captioner, average)
        values["unpaired"] = _unpaired_loss(online, sampler, unpaired, images, batch.caption.shape[1], sample_key)
        return values, optax.incremental_update(params, average, 1 - unpaired.sampler_decay)

    return Objective(losses, weights)
