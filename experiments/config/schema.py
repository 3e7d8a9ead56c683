"""Every setting of an experiment, as frozen dataclasses. The defaults are the `quick` preset. Imports no JAX."""

from dataclasses import dataclass
from typing import Literal

from ...agents.config import AgentLossConfig, ImageModelConfig, Method, NetworkConfig, OptimizerConfig, UnpairedConfig

Condition = Literal["bc", "bc+c", "bc+m", "bc+cm", "reference"]


@dataclass(frozen=True)
class DemonstrationConfig:
    held_out: tuple[str, ...] = ("drum",)
    """Objects that no demonstration names or handles."""
    width: int = 64
    height: int = 48
    episodes: int = 16_000
    episodes_per_shard: int = 1_000
    noise: float = 0.15
    """How often a random movement is carried out in place of the demonstrator's."""
    step_limit: int = 40
    """A longer demonstration is cut short."""
    people: str | None = None
    """The folder of `innerspeech play`, whose successful episodes are added unless they involve a held-out object."""


@dataclass(frozen=True)
class CaptionConfig:
    """The narrator's synthetic captions of the demonstrations' frames."""

    count: int = 60_000
    """Captions that name no held-out object."""
    novel: int = 150
    """Further captions that name a held-out object, for each such object."""
    error_rate: float = 0.02
    """The chance that a mention has the wrong colour or noun."""


@dataclass(frozen=True)
class CaptionerConfig:
    method: Method = "contrastive"
    network: NetworkConfig = NetworkConfig()
    optimizer: OptimizerConfig = OptimizerConfig(updates=3300, learning_rate=5e-3, weight_decay=0.3)
    batch: int = 64
    """Captioned images in an update."""
    unpaired_batch: int = 64
    unpaired_share: float = 0.15
    """The last part of training, in which images without captions are used too."""
    unpaired: UnpairedConfig = UnpairedConfig()
    image_model: ImageModelConfig = ImageModelConfig()
    validations: int = 1
    """Above 1, the captioner is scored on validation data this many times, and its best weights are kept."""
    rare_below: float = 0.04
    """A caption with a word found in less than this share of the captions is drawn more often."""
    max_boost: float = 20.0
    """At most this many times as often."""
    flip: bool = True
    """Train on mirrored images too. Turn it off if captions say left and right."""


@dataclass(frozen=True)
class InnerSpeechConfig:
    source: Literal["captioner", "narrator"] = "captioner"
    """The narrator reads the world's state and names held-out objects freely: it is a ceiling, and not zero-shot."""
    samples: int = 3
    """Captions that the frozen captioner draws for each frame."""
    temperature: float = 0.8


@dataclass(frozen=True)
class AgentConfig:
    network: NetworkConfig = NetworkConfig()
    optimizer: OptimizerConfig = OptimizerConfig(updates=3000)
    losses: AgentLossConfig = AgentLossConfig()
    lanes: int = 32
    """Episodes that an update reads side by side."""
    unroll: int = 4
    """Observations that it reads of each. The recurrent state carries on to the next update."""


@dataclass(frozen=True)
class EvaluationConfig:
    episodes: int = 1000
    """For each task and object."""
    seed: int = 0
    known: tuple[str, ...] = ("teddy bear",)
    """Objects to score beside the held-out ones."""


@dataclass(frozen=True)
class Experiment:
    preset: str = "quick"
    """The preset whose values the other options change: smoke, quick, standard, few-labels or paper."""
    seed: int = 0
    """Of the demonstrations, the captions and training."""
    conditions: tuple[Condition, ...] = ("bc", "bc+cm")
    """The agents to train: c is the caption loss, m caption matching, and reference is bc with nothing held out."""
    demonstrations: DemonstrationConfig = DemonstrationConfig()
    captions: CaptionConfig = CaptionConfig()
    captioner: CaptionerConfig = CaptionerConfig()
    inner_speech: InnerSpeechConfig = InnerSpeechConfig()
    agent: AgentConfig = AgentConfig()
    evaluation: EvaluationConfig = EvaluationConfig()


@dataclass(frozen=True)
class Runtime:
    """How the work is carried out. These may change between a run and its resumption."""

    updates_per_dispatch: int = 25
    checkpoint_seconds: float = 60.0
    shard_parameters: bool = False
    """Split the parameters and the optimiser's state over the devices, rather than copying them."""
    tensorboard: bool = False
    """Write the metrics for TensorBoard too, beside metrics.jsonl."""
    distributed: bool = False
    """Run on several hosts that share the output folder. TPU pods and Slurm need no further option."""
    coordinator: str | None = None
    """Elsewhere: the first host's ADDRESS:PORT."""
    hosts: int | None = None
    host_index: int | None = None


@dataclass(frozen=True)
class TeachConfig:
    seed: int = 1000
    """Of the new episodes, the synthetic captions and training. It differs from a run's, for other houses."""
    episodes: int = 6000
    """Background episodes with the new object in the room."""
    synthetic_captions: int = 150
    new_share: float = 0.15
    """How often the new captions are drawn, as a share of the run's own."""
    captioner: OptimizerConfig = OptimizerConfig(updates=2000, learning_rate=4e-3, weight_decay=0.3)
    unpaired_share: float = 0.15
    """Of the captioner's updates."""
    agent: OptimizerConfig = OptimizerConfig(updates=1800, learning_rate=4e-3)
    evaluation: EvaluationConfig = EvaluationConfig(episodes=400)


@dataclass(frozen=True)
class FinetuneConfig:
    seed: int = 0
    optimizer: OptimizerConfig = OptimizerConfig(updates=250, learning_rate=2e-4, weight_decay=0.0)
    batch: int = 12
    """Episodes in an update."""
    tries: int = 4
    """At each episode. Their mean return is the baseline."""
    step_limit: int = 36
    """A longer try is cut short, without reward."""
    discount: float = 1.0
    """Below 1, the agent learns haste at the cost of accuracy."""
    sampler_decay: float = 0.9
    """Of the moving average of the weights that plays."""
    kl_bound: float = 0.1
    """V-MPO's bound on the divergence from that player, in nats an episode."""
    evaluation: EvaluationConfig = EvaluationConfig()


@dataclass(frozen=True)
class Cluster:
    """Workers that share a study's runs, through submitit."""

    executor: Literal["local", "slurm"] | None = None
    """Without one, this process does the runs in turn."""
    workers: int = 2
    minutes: int = 1440
    """The time limit of each worker."""
    cpus: int = 4
    """Of each Slurm worker, as are the options below."""
    gpus: int = 0
    memory_gb: int = 16
    partition: str | None = None


@dataclass(frozen=True)
class OwnImagesConfig:
    """A captioner for a user's own images."""

    seed: int = 0
    """Of training, and of which images count as labelled."""
    split_seed: int = 0
    """Of the split into training, validation and test images."""
    labelled_share: float = 1.0
    """Use the captions of only this share of the training images, and the rest as unlabelled."""
    width: int = 64
    """Images are stretched to this size."""
    height: int = 64
    max_words: int = 20
    """Longer training captions are cut. At most 63."""
    min_word_count: int = 2
    """A rarer word is left out of the vocabulary."""
    # Real captions say left and right, and their rarest words are mostly slips.
    captioner: CaptionerConfig = CaptionerConfig(
        optimizer=OptimizerConfig(updates=1500, learning_rate=5e-3, weight_decay=0.3),
        batch=48,
        unpaired_share=0.5,
        validations=10,
        rare_below=0.0,
        flip=False,
    )
