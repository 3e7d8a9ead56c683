"""The method's losses: arrays in, float32 arrays out. None knows a network, a config or a file."""

from .contrastive import contrastive_log_likelihood, matching_loss
from .likelihood import cloning_loss, masked_mean, sequence_kl, sequence_log_prob, token_cross_entropy
from .prototypes import prototype_loss
from .quantization import VectorQuantized, quantize
from .variational import VmpoDuals, caption_reward, vmpo_loss

__all__ = [
    "VectorQuantized",
    "VmpoDuals",
    "caption_reward",
    "cloning_loss",
    "contrastive_log_likelihood",
    "masked_mean",
    "matching_loss",
    "prototype_loss",
    "quantize",
    "sequence_kl",
    "sequence_log_prob",
    "token_cross_entropy",
    "vmpo_loss",
]
