"""Every setting of an experiment, as frozen dataclasses. Their defaults are the recipe. Imports no JAX."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Ge, Interval
from tyro.conf import Suppress

from ...agents.config import (
    ActingConfig,
    AgentLossConfig,
    ImageModelConfig,
    Method,
    NetworkConfig,
    OptimizerConfig,
    UnpairedConfig,
    VisionConfig,
)
from ...data.ranges import Amount, Count, Seed, Share, Temperature, Whole
from ...data.selection import Selection
from .conditions import Condition, ConditionName

HOUSE = "house"
Houses = Literal["evaluation", "validation"]
Variation = Literal["none", "unseen wording", "two nouns", "twins", "another room", "absent", "other tasks"]


@dataclass(frozen=True)
class DemonstrationConfig:
    held_out: tuple[str, ...] = ("drum",)
    """Objects, or other words, that no demonstration names or handles."""
    episodes: Count = 12_000
    episodes_per_shard: Count = 1_000
    noise: Annotated[float, Interval(ge=0, le=0.45)] = 0.15
    """How often a random movement is carried out in place of the demonstrator's. At 0 the tabletop's demonstrator
    makes no detours either."""
    step_limit: Count = 150
    """A longer demonstration is cut short."""
    _: KW_ONLY
    width: Count = 64
    """Of the house's frames. Any other environment draws them at its own size."""
    height: Count = 48
    people: str | None = None
    """The folder of `innerspeech play`, whose successful episodes are added unless they involve a held-out object."""
    varied: bool = True
    """In the house, with its built-in tasks: free wording, twins, and targets in another room or absent."""


@dataclass(frozen=True)
class CaptionConfig:
    """The narrator's synthetic captions of the demonstrations' frames."""

    count: Count = 60_000
    """Captions that name no held-out object."""
    novel: Whole = 150
    """Further captions that name a held-out object, for each such object."""
    function: str | None = None
    """Your own package.module:function, in the narrator's place. It is asked for `count` frames and no more."""
    error_rate: Share = 0.02
    """In the house: the chance that a mention has the wrong colour or noun."""


@dataclass(frozen=True)
class VisionStart:
    weights: str | None = None
    """The vision network's first weights: a trained model's folder, or a safetensors file."""
    frozen: bool = False
    """Leave the vision network as it starts."""


@dataclass(frozen=True)
class CaptionerConfig:
    method: Method = "contrastive"
    network: VisionConfig = VisionConfig()
    optimizer: OptimizerConfig = OptimizerConfig(updates=2000, weight_decay=0.3)
    batch: Count = 64
    """Captioned images in an update."""
    unpaired_batch: Count = 64
    unpaired_share: Share = 0.15
    """The last part of training, in which images without captions are used too."""
    unpaired: UnpairedConfig = UnpairedConfig()
    image_model: ImageModelConfig = ImageModelConfig()
    validations: Count = 1
    """Above 1, a tenth of the captioned images are held back. The captioner is scored on their captions this many
    times, and its best weights are kept."""
    rare_below: Share | None = None
    """A caption is drawn more often if it has a word that is in less than this share of them: by default, in fewer
    than the median word is. An agent draws written captions in the same way."""
    max_boost: Annotated[float, Ge(1)] = 20.0
    """At most this many times as often."""
    flip: bool = False
    """Train on mirrored images too. It ruins captions that say left and right."""
    augment: bool = True
    """Zoom, shift and relight the images."""
    vision: VisionStart = VisionStart()


@dataclass(frozen=True)
class InnerSpeechConfig:
    source: Literal["captioner", "narrator"] = "captioner"
    """The narrator reads the world's state and names held-out objects freely: it is a ceiling, and not zero-shot."""
    samples: Count = 2
    """Captions that the frozen captioner draws for each frame."""
    temperature: Temperature = 0.8


@dataclass(frozen=True)
class AgentConfig:
    network: NetworkConfig = NetworkConfig()
    optimizer: OptimizerConfig = OptimizerConfig(updates=2000, learning_rate=6e-3)
    losses: AgentLossConfig = AgentLossConfig()
    lanes: Count = 32
    """Episodes that an update reads side by side."""
    unroll: Count = 4
    """Observations that it reads of each. The recurrent state carries on to the next update."""
    vision: VisionStart = VisionStart()
    caption_source: Literal["inner-speech", "written", "both"] = "inner-speech"
    """What the losses on captions read: a captioner's description of every frame, the written captions, or both."""
    written_per_lane: Count = 2
    """Written captions in an update, for each lane."""


def under_condition(config: AgentConfig, condition: Condition) -> AgentConfig:
    # Off where it has no effect, so that such agents share a stage whichever way it is set.
    word_pairs = config.losses.word_pairs and condition.caption_matching
    return replace(config, losses=replace(condition.losses(config.losses), word_pairs=word_pairs))


@dataclass(frozen=True)
class EvaluationConfig:
    episodes: Count = 1000
    """For each task and object."""
    seed: Seed = 0
    known: tuple[str, ...] = ("teddy bear",)
    """Objects to score beside the held-out ones."""
    variation: Variation = "none"
    """In the house: what to change in the trials, as the `robustness` study does."""
    houses: Houses = "evaluation"
    """Choose settings in the validation houses, and keep the evaluation ones for the final scores."""


@dataclass(frozen=True)
class Experiment:
    preset: str = "quick"
    """Which the other options change: smoke, quick, standard, few-labels, plain, paper, gpu, transfer, babyai or
    tabletop."""
    environment: str = HOUSE
    """house, babyai, tabletop, or a Domain of your own as package.module:Class."""
    seed: Seed = 0
    """Of the demonstrations, the captions and training."""
    conditions: tuple[ConditionName, ...] = ("bc", "bc+cm")
    """The agents to train: c is the caption loss, m caption matching, and reference is bc with nothing held out."""
    demonstrations: DemonstrationConfig = DemonstrationConfig()
    captions: CaptionConfig = CaptionConfig()
    captioner: CaptionerConfig = CaptionerConfig()
    inner_speech: InnerSpeechConfig = InnerSpeechConfig()
    agent: AgentConfig = AgentConfig()
    acting: ActingConfig = ActingConfig()
    evaluation: EvaluationConfig = EvaluationConfig()


@dataclass(frozen=True)
class Runtime:
    """How the work is carried out. These may change between a run and its resumption."""

    updates_per_dispatch: Count = 25
    checkpoint_seconds: Amount = 60.0
    shard_parameters: bool = False
    """Split the parameters and the optimiser's state over the devices, rather than copying them."""
    tensorboard: bool = False
    """Write the metrics for TensorBoard too, beside metrics.jsonl."""
    distributed: bool = False
    """Run on several hosts that share the output folder. TPU pods and Slurm need no further option."""
    coordinator: str | None = None
    """Elsewhere: the first host's ADDRESS:PORT."""
    hosts: Count | None = None
    host_index: Whole | None = None
    device_frames_gb: Amount | None = None
    """Training frames up to this size stay on each device. By default a third of its memory, and 0.25 on a CPU."""
    on_metrics: Suppress[Callable[[str, dict[str, float]], object] | None] = None
    """From Python: called with a stage's name and each row of its metrics, perhaps from another thread."""


@dataclass(frozen=True)
class Cluster:
    """Workers that share a study's runs, through submitit."""

    executor: Literal["local", "slurm"] | None = None
    """Without one, this process does the runs in turn."""
    workers: Count = 2
    minutes: Count = 1440
    """The time limit of each worker."""
    cpus: Count = 4
    """Of each Slurm worker, as are the options below."""
    gpus: Whole = 0
    memory_gb: Count = 16
    partition: str | None = None


@dataclass(frozen=True)
class OwnImagesConfig:
    """A captioner for a user's own images."""

    seed: Seed = 0
    """Of training, and of which images count as labelled."""
    split_seed: Seed = 0
    """Of the split into training, validation and test images."""
    labelled_share: Annotated[float, Interval(gt=0, le=1)] = 1.0
    """Use the captions of only this share of the training images, and the rest as unlabelled."""
    width: Count = 64
    """Images are stretched to this size."""
    height: Count = 64
    max_words: Annotated[int, Interval(ge=1, le=63)] | None = None
    """Cut longer training captions, which makes training faster. Without it, one of over 63 words is refused."""
    min_word_count: Count = 2
    """A rarer word is left out of the vocabulary."""
    # The rarest words of real captions are mostly slips.
    captioner: CaptionerConfig = CaptionerConfig(
        optimizer=OptimizerConfig(updates=1500, learning_rate=5e-3, weight_decay=0.3),
        batch=48,
        unpaired_share=0.5,
        validations=10,
        rare_below=0.0,
    )


@dataclass(frozen=True)
class DatasetConfig(Selection):
    """An agent for a user's own dataset."""

    captions: Path | None = None
    """Captions of some of its frames: a table of episode, step and caption, or a file from `innerspeech label`."""
    held_out: tuple[str, ...] = ()
    """Words that no instruction or answer may have. The audit also counts the captions that have them."""
    novel_captions: Whole | None = None
    """How many captions must name each such word: by default at least one. 0 is the control."""
    unrelated: tuple[str, ...] = ()
    """Words that only look like a held-out one, as "keyboard" does "key". The audit stops on any other."""
    captioner: str | None = None
    """Other inner speech: a trained captioner's folder, a caption file to use as it is, or package.module:function."""
    captioned_frames: Count | None = None
    """Ask that function for only so many frames, spread over the data, and train a captioner on those."""
    encoding: str | None = None
    """Of the caption file. By default it is detected."""
    seed: Seed = 0
    agent: AgentConfig = AgentConfig()
    captioning: CaptionerConfig = CaptionerConfig()
    """The captioner that --captions trains, if --agent.caption-source asks for inner speech."""
