"""The method's losses: arrays in, float32 arrays out. None knows a network, a config or a file."""

from .contrastive import contrastive_log_likelihood, match_penalty, matching_loss, symmetric_matching_loss
from .detection import box_loss, objectness_loss
from .flow import flow_interpolant, flow_matching_loss
from .likelihood import cloning_loss, masked_mean, sequence_kl, sequence_log_prob, token_cross_entropy
from .presence import mention_loss, presence_loss
from .prototypes import prototype_loss
from .quantization import VectorQuantized, quantize, reconstruction_loss
from .variational import VmpoDuals, caption_reward, vmpo_loss

__all__ = [
    "VectorQuantized",
    "VmpoDuals",
    "box_loss",
    "caption_reward",
    "cloning_loss",
    "contrastive_log_likelihood",
    "flow_interpolant",
    "flow_matching_loss",
    "masked_mean",
    "match_penalty",
    "matching_loss",
    "mention_loss",
    "objectness_loss",
    "presence_loss",
    "prototype_loss",
    "quantize",
    "reconstruction_loss",
    "sequence_kl",
    "sequence_log_prob",
    "symmetric_matching_loss",
    "token_cross_entropy",
    "vmpo_loss",
]
