"""Settings of the networks and their objectives. Imports no JAX, so that `--help` stays quick."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge

from ..data.own_code import name_of
from ..data.ranges import Amount, Count, Positive, Share, Temperature, Whole

Method = Literal["supervised", "contrastive", "generative"]
BUILT_IN_PARTS = {"vision": ("patch", "resnet"), "fusion": ("parsing", "transformer")}
PRETRAINED = "pretrained_encoder"  # the key of its weights among a vision network's parameters
RETIRED = "retired/"  # before the name of a part that an earlier release stored, and that no longer trains


@dataclass(frozen=True)
class VisionConfig:
    """A network that sees and speaks. It is all of a captioner's, and part of an agent's."""

    vision: str = "patch"
    """patch, which suits a CPU, resnet, a Flax module of your own as package.module:Class, or a frozen DINOv2, such
    as facebook/dinov2-small or ./its-folder."""
    vision_width: Annotated[int, Ge(4)] = 96
    vision_blocks: Whole = 1
    """Residual blocks: in all, or at each scale for `resnet`."""
    word_width: Count = 32
    """Of the embedding by which a word meets the image."""
    decoder_width: Count = 64
    cell_size: Literal[2, 4, 8, 16, 32] = 8
    """The side, in pixels, of the squares that words point at."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """For compute. Parameters and losses stay float32."""
    rematerialize: bool = False
    """Recompute each block in the backward pass, to save memory."""

    def __post_init__(self) -> None:
        """A class is kept as its name, which is what a model's card can hold."""
        for part, given in self.parts.items():
            if isinstance(given, type):
                object.__setattr__(self, part, name_of(given))

    @property
    def parts(self) -> dict[str, str]:
        return {part: name for part, name in vars(self).items() if part in BUILT_IN_PARTS}

    @property
    def own_parts(self) -> dict[str, str]:
        """The parts that are a user's."""
        named = {part: name for part, name in self.parts.items() if not name.startswith(RETIRED)}
        return {part: name for part, name in named.items() if name not in (*BUILT_IN_PARTS[part], self.encoder)}

    @property
    def encoder(self) -> str | None:
        """The pretrained one that it sees through, if any."""
        return self.vision if "/" in self.vision and ":" not in self.vision and not self.predates_format_3 else None

    @property
    def is_retired(self) -> bool:
        return any(name.startswith(RETIRED) for name in self.parts.values())

    @property
    def predates_format_3(self) -> bool:
        return self.vision.startswith(RETIRED)


@dataclass(frozen=True)
class NetworkConfig(VisionConfig):
    fusion: str = "parsing"
    """How text meets the image: parsing, transformer, or a Flax module of your own as package.module:Class."""
    fusion_width: Count = 96
    """For the transformer, or a fusion of your own."""
    fusion_layers: Count = 2
    """For the transformer."""
    fusion_heads: Count = 2
    """How many things one instruction can be about, and the transformer's heads."""
    attention: Literal["xla", "cudnn"] = "xla"
    """The transformer's kernel in training. cuDNN's needs bfloat16, and an NVIDIA card from Ampere on."""
    reader_width: Count = 32
    """Of the GRU that reads an instruction."""
    sentence_width: Count = 8
    """Of its sentence embedding: room to tell tasks apart, and too little for a rule about every noun."""
    word_dropout: Share = 0.3
    """How often training hides a captioned word from the fusion. Other words are hidden a third as often."""
    softness: Positive = 0.4
    """The policy takes a heat map to this power, so that a faint sighting still shows."""
    heat_noise: Share = 0.5
    """The share of training frames whose heat maps are dimmed at random, so that the policy follows faint ones too."""
    max_shift: Whole = 0
    """Training moves a frame by up to so many pixels, and corrects the places that the policy gets to match."""
    keypoints: Whole = 16
    """Learned maps of the whole scene, whose centroid in each camera the policy gets."""
    core_width: Annotated[int, Ge(2)] = 96
    """Of the policy's layers."""
    memory_width: Whole = 96
    """Of its LSTM. At 0 it has none, and acts on the current observation alone."""
    longest_memory: Whole = 0
    """A third of the LSTM's units start slow to forget, the slowest over this many steps. That helps in a long
    search, and slows early learning."""
    actions_per_observation: Count = 1
    """It plays so many actions from each observation. Continuous ones are the first half of a chunk twice as long."""
    tied_speech: bool = True
    """The agent speaks by the embedding that it hears by. Without that, the caption loss cannot teach it a word."""


@dataclass(frozen=True)
class ActingConfig:
    """How a trained agent's probabilities become actions. Any agent can act by any of these."""

    temperature: Temperature = 0.5
    """Of its discrete movements. For continuous ones it scales the noise from which a chunk is drawn."""


@dataclass(frozen=True)
class ImageModelConfig:
    """The generative captioner's VQ-VAE, and its transformer over that autoencoder's codes."""

    codes: Count = 256
    width: Count = 64
    layers: Count = 2
    autoencoder_updates: Count = 1500


@dataclass(frozen=True)
class OptimizerConfig:
    updates: Count = 1000
    learning_rate: Positive = 4e-3
    """The peak, after a warm-up and before a linear decay."""
    weight_decay: Amount = 0.03
    max_gradient_norm: Positive = 5.0


@dataclass(frozen=True)
class AgentLossConfig:
    """The weight of each loss. A loss of weight zero is not computed."""

    movement: Amount = 1.0
    speech: Amount = 6.0
    instruction_matching: Amount = 4.0
    caption: Amount = 0.5
    caption_matching: Amount = 2.0
    mention: Amount = 0.5
    """Of the mention loss, which is a part of caption matching. So it is multiplied by that weight."""
    negatives: Count | None = None
    """A matching loss sets at least this many other texts against each frame's own. By default the fusion decides:
    255 for the built-in ones, and 3 for one that needs a pass for every pair."""
    endings: Whole = 3
    """Instructions are matched with this many final frames a lane, from random episodes. At 0, with every frame."""
    ending_speech: Amount = 1.5
    """Of what is said in those final frames. Without it, answers are so rare that colours may go unlearned."""
    match_costs: Amount = 1.0
    """Of the penalties that a fusion sets on the way in which a rightly matched text fits its frame."""
    word_pairs: bool = True
    """That penalty asks a caption's neighbouring words, like a colour and its noun, to fit one cell."""
    state_noise: Amount = 0.015
    """Of each number of the state that an action is a target for, as a share of its span. The target stays in place."""

    @property
    def weights(self) -> dict[str, float]:
        """Of the losses that are computed."""
        names = ["movement", "speech", "instruction_matching", "caption", "caption_matching"]
        names += ["ending_speech"] if self.endings else []
        weights = {name: getattr(self, name) for name in names} | {"mention": self.mention * self.caption_matching}
        return {name: weight for name, weight in weights.items() if weight}


@dataclass(frozen=True)
class UnpairedConfig:
    """How a semi-supervised captioner learns from images without captions."""

    weight: Amount = 1.0
    samples: Annotated[int, Ge(2)] = 4
    """Captions drawn for each image."""
    prior_weight: Amount = 0.0
    """Of the KL divergence from the language prior. At 1 the reward is the paper's evidence lower bound."""
    sampler_decay: Share = 0.995
    """Of the moving average of the weights that draws the samples."""
    kl_bound: Amount = 3.0
    """V-MPO's bound on the encoder's divergence from that sampler, in nats a caption."""
