"""Settings of the networks and their objectives. Imports no JAX, so that `--help` stays quick."""

from dataclasses import dataclass
from typing import Literal

Method = Literal["supervised", "contrastive", "generative"]


@dataclass(frozen=True)
class NetworkConfig:
    vision: Literal["patch", "resnet"] = "patch"
    """`patch` is made of plain matrix products, which suits a CPU."""
    vision_width: int = 96
    vision_blocks: int = 1
    """Residual blocks: in all for `patch`, and at each of three scales for `resnet`."""
    word_width: int = 32
    """Of the embedding by which a word meets the image."""
    decoder_width: int = 64
    fusion: Literal["pointing", "transformer"] = "pointing"
    """How the agent joins text with the image."""
    fusion_width: int = 96
    fusion_layers: int = 2
    """For the transformer."""
    fusion_heads: int = 4
    """Attention heads, or slots for `pointing`."""
    core_width: int = 96
    """Of the agent's LSTM."""
    actions_per_observation: int = 1
    """Above 1, a low-level LSTM controller emits this many movements from one observation."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """For compute. Parameters and losses stay float32."""
    rematerialize: bool = False
    """Recompute each block in the backward pass, to save memory."""


@dataclass(frozen=True)
class ImageModelConfig:
    """The generative captioner's VQ-VAE, and its transformer over that autoencoder's codes."""

    codes: int = 256
    width: int = 64
    layers: int = 2
    autoencoder_updates: int = 1500


@dataclass(frozen=True)
class OptimizerConfig:
    updates: int = 1000
    learning_rate: float = 6e-3
    """The peak, after a warm-up and before a linear decay."""
    weight_decay: float = 0.03
    max_gradient_norm: float = 5.0


@dataclass(frozen=True)
class AgentLossConfig:
    """The weight of each loss. A loss of weight zero is not computed."""

    movement: float = 1.0
    speech: float = 2.0
    instruction_matching: float = 0.3
    caption: float = 0.5
    caption_matching: float = 1.0
    negatives: int = 3
    """Other frames' texts that a matching loss sets against each frame's own."""


@dataclass(frozen=True)
class UnpairedConfig:
    """How a semi-supervised captioner learns from images without captions."""

    weight: float = 1.0
    samples: int = 4
    """Captions drawn for each image."""
    temperature: float = 0.8
    """Of that sampling."""
    prior_weight: float = 0.0
    """Of the KL divergence from the language prior. At 1 the objective is the evidence lower bound."""
    confidence: float = 0.3
    """Of a reward for the sampler's own log-probability, which keeps captions to what it is sure of."""
    rare_bonus: float = 2.0
    """Of a reward for a rare word that the sampler is sure of. Without it, samples slowly drop rare words."""
    sampler_decay: float = 0.995
    """Of the moving average of the weights that draws the samples."""
    kl_bound: float = 3.0
    """V-MPO's bound on the encoder's divergence from that sampler, in nats a caption."""
    two_views: bool = True
    """Sample from the clean image, and teach the encoder on an augmented one."""
    likelihood_learns: bool = False
    """Train the classifier or the image decoder on sampled captions too."""
