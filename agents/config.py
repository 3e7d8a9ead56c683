"""Settings of the networks and their objectives. Imports no JAX, so that `--help` stays quick."""

from dataclasses import dataclass
from typing import Annotated, Literal

from ..data.own_code import name_of
from ..data.ranges import Amount, Count, Positive, Range, Share, Temperature, Whole

Method = Literal["supervised", "contrastive", "generative"]
BUILT_IN_PARTS = {
    "vision": ("patch", "contour", "cell", "resnet"),
    "fusion": ("pointing", "binding", "parsing", "transformer", "cross-attention"),
}


@dataclass(frozen=True)
class NetworkConfig:
    vision: str = "patch"
    """patch, contour, cell, resnet, or a Flax module of your own as package.module:Class. All but resnet suit a CPU."""
    vision_width: Annotated[int, Range(4)] = 96
    vision_blocks: Count = 1
    """Residual blocks: in all, or at each of three scales for `resnet`."""
    word_width: Count = 32
    """Of the embedding by which a word meets the image."""
    decoder_width: Count = 64
    fusion: str = "pointing"
    """How text meets the image: pointing, binding, parsing, transformer, cross-attention, or package.module:Class."""
    fusion_width: Count = 96
    fusion_layers: Count = 2
    """For the transformer."""
    fusion_heads: Count = 4
    """Attention heads, or slots for `pointing`, `binding` and `parsing`."""
    core_width: Annotated[int, Range(2)] = 96
    """Of the agent's LSTM."""
    actions_per_observation: Count = 1
    """Above 1, a low-level LSTM controller emits this many movements from one observation."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """For compute. Parameters and losses stay float32."""
    rematerialize: bool = False
    """Recompute each block in the backward pass, to save memory."""
    longest_memory: Whole = 0
    """A third of the LSTM's units start slow to forget, the slowest over this many steps: more than an unroll."""
    grounded_speech: bool = False
    """An answer must attend to where the instruction points, and only the captions' words are tied to what is seen."""
    wary: bool = False
    """In acting, hold back an unsure answer, and move more randomly for as long as nothing changes."""
    tied_speech: bool = True
    """The agent speaks by the embedding that it hears by. Without that, the caption loss cannot teach it a word."""
    one_matcher: bool = False
    """One head scores captions and instructions. A head for instructions alone never meets a held-out word."""

    def __post_init__(self) -> None:
        """A class is kept as its name, which is what a model's card can hold."""
        for part in BUILT_IN_PARTS:
            if isinstance(given := getattr(self, part), type):
                object.__setattr__(self, part, name_of(given))

    @property
    def own_parts(self) -> dict[str, str]:
        """The parts that are not built in."""
        return {part: name for part, known in BUILT_IN_PARTS.items() if (name := getattr(self, part)) not in known}


@dataclass(frozen=True)
class ImageModelConfig:
    """The generative captioner's VQ-VAE, and its transformer over that autoencoder's codes."""

    codes: Count = 256
    width: Count = 64
    layers: Count = 2
    autoencoder_updates: Count = 1500


@dataclass(frozen=True)
class RecognizerConfig:
    """The network by which an agent learns a new word from a few examples."""

    finder_width: Annotated[int, Range(4)] = 48
    """Of the part that draws a box round each portable object."""
    crop: Annotated[int, Range(8)] = 24
    """Each object is cut out and scaled to this many pixels a side."""
    width: Annotated[int, Range(4)] = 128
    blocks: Count = 1
    looks_width: Count = 64
    """Of the vector that stands for an object's looks."""


@dataclass(frozen=True)
class OptimizerConfig:
    updates: Count = 1000
    learning_rate: Positive = 6e-3
    """The peak, after a warm-up and before a linear decay."""
    weight_decay: Amount = 0.03
    max_gradient_norm: Positive = 5.0


@dataclass(frozen=True)
class AgentLossConfig:
    """The weight of each loss. A loss of weight zero is not computed."""

    movement: Amount = 1.0
    speech: Amount = 2.0
    instruction_matching: Amount = 0.3
    caption: Amount = 0.5
    caption_matching: Amount = 1.0
    negatives: Count = 3
    """Other frames' texts that a matching loss sets against each frame's own."""
    endings: Whole = 0
    """Above 0, instructions are matched with this many further frames a lane, from the ends of random episodes."""
    ending_speech: Amount = 0.0
    """Of what is said in those frames. Without it, answers are so rare that colours may go unlearned."""
    word_pairs: bool = False
    """With parsing fusion: caption matching asks neighbouring words, like a colour and its noun, to fit one cell."""

    @property
    def weights(self) -> dict[str, float]:
        """Of the losses that are computed."""
        others = ("negatives", "endings", "word_pairs")
        return {name: weight for name, weight in vars(self).items() if weight and name not in others}


@dataclass(frozen=True)
class UnpairedConfig:
    """How a semi-supervised captioner learns from images without captions."""

    weight: Amount = 1.0
    samples: Annotated[int, Range(2)] = 4
    """Captions drawn for each image."""
    temperature: Temperature = 0.8
    """Of that sampling."""
    prior_weight: Amount = 0.0
    """Of the KL divergence from the language prior. At 1 the reward is the evidence lower bound, if `confidence` and
    `rare_bonus` are 0 and `temperature` is 1."""
    confidence: Amount = 0.3
    """Of a reward for the sampler's own log-probability, which keeps captions to what it is sure of."""
    rare_bonus: Amount = 2.0
    """Of a reward for a rare word that the sampler is sure of. Without it, samples slowly drop rare words."""
    sampler_decay: Share = 0.995
    """Of the moving average of the weights that draws the samples."""
    kl_bound: Amount = 3.0
    """V-MPO's bound on the encoder's divergence from that sampler, in nats a caption."""
    two_views: bool = True
    """Sample from the clean image, and teach the encoder on an augmented one."""
    likelihood_learns: bool = False
    """Train the classifier or the image decoder on sampled captions too."""
