"""The method. Captions train a captioner, it gives every frame inner speech, and that trains an agent."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from ...agents.config import ActingConfig
from ...agents.extra_losses import ExtraLosses
from ...data.captions import Caption, split_by_image, texts_by_image
from ...data.errors import InputError
from ...data.frame_captions import FrameCaption
from ...data.table import Table
from ...data.vocabulary import Vocabulary, token_length
from ..config.schema import AgentConfig, CaptionerConfig, InnerSpeechConfig, Runtime
from ..config.settings import fingerprint
from ..runtime.workspace import Stage, refuse_conflicts
from ..training import inner_speech
from ..training.agent_training import AgentTraining, blank_agent
from ..training.captioner_training import blank_captioner, captioner_batches, train_captioner, written_captions
from ..training.models import TrainedAgent, TrainedCaptioner
from ..training.origin import Origin
from ..training.references import References
from ..training.starting import inputs_of
from .source import Audited, Source, Speaker


class Recipe(NamedTuple):
    origin: Origin  # which has the seed
    agent: AgentConfig
    reads: Literal["nothing", "inner-speech", "written", "both"]
    captioner: CaptionerConfig = CaptionerConfig()
    inner_speech: InnerSpeechConfig = InnerSpeechConfig()
    acting: ActingConfig = ActingConfig()
    speaker: Speaker | None = None  # in place of a captioner that learns from the captions
    extra_losses: ExtraLosses | None = None

    @property
    def has_inner_speech(self) -> bool:
        return self.reads in ("inner-speech", "both")


class Stages(NamedTuple):
    agent: Stage
    captioner: Stage | None = None  # unless the recipe has its own speaker
    inner_speech: Stage | None = None  # by default it is kept within the agent's


def run(source: Source, recipe: Recipe, stages: Stages, runtime: Runtime) -> TrainedAgent:
    """Each step does only the work that its stage's folder still lacks."""
    data = source.audited
    refuse_conflicts(filter(None, stages))
    speech = None
    if recipe.has_inner_speech:
        speaker = recipe.speaker
        if not speaker:
            model = captioner(data, recipe, stages, runtime)
            speaker = speaker_of(model, data, recipe.inner_speech, recipe.origin.seed)
        speech = describe(data, speaker, stages)
    return agent(data, speech, recipe, stages, runtime)


def validation_captions(captions: Sequence[FrameCaption], seed: int) -> dict[int, list[str]]:
    """Those of a tenth of the captioned frames. Choosing weights by them takes no label beyond the given ones."""
    held_back = split_by_image((Caption(str(each.frame), each.text) for each in captions), seed, test=0).validation
    return {int(frame): texts for frame, texts in texts_by_image(held_back).items()}


def captioner(data: Audited, recipe: Recipe, stages: Stages, runtime: Runtime) -> TrainedCaptioner:
    """Every frame that is not held back serves as an unpaired image."""
    config, seed, frames, captions = recipe.captioner, recipe.origin.seed, data.demonstrations.frames, data.captions

    def train(folder: Path) -> TrainedCaptioner:
        written, origin = [caption.text for caption in captions], recipe.origin.to_json()
        notes = {name: origin[name] for name in ("preset", "held_out", "novel_captions", "seed")}
        words = Vocabulary.from_texts(written), token_length(written)
        model = blank_captioner(config, frames.row_shape[1::-1], *words, notes)
        validation = validation_captions(captions, seed) if config.validations > 1 else {}
        rows, _, texts = zip(*(each for each in captions if each.frame not in validation), strict=True)
        unpaired = data.demonstrations.rows_without(data.held_back)
        batches = captioner_batches(model, config, seed, frames, rows, texts, unpaired)
        return train_captioner(model, config, batches, References(frames, validation), folder, runtime)

    assert stages.captioner
    inputs = {"captions": fingerprint(captions), "frames": frames.digest(), **inputs_of(config)}
    return stages.captioner.model(TrainedCaptioner, train, **inputs)


def speaker_of(model: TrainedCaptioner, data: Audited, config: InnerSpeechConfig, seed: int) -> Speaker:
    frames = data.demonstrations.frames
    height, width, _ = frames.row_shape
    if (model.width, model.height) != (width, height):
        raise InputError(f"The captioner sees {model.width}×{model.height} images, and these are {width}×{height}.")
    return Speaker(model.method, model.digest, partial(inner_speech.from_captioner, model, frames, config, seed))


def describe(data: Audited, speaker: Speaker, stages: Stages) -> Table:
    inputs = {"frames": data.demonstrations.frames.digest(), "captioner": speaker.identity}
    with (stages.inner_speech or stages.agent).open(**inputs) as folder:
        return speaker.write(folder if stages.inner_speech else folder / "inner-speech")


def agent(data: Audited, speech: Table | None, recipe: Recipe, stages: Stages, runtime: Runtime) -> TrainedAgent:
    """Its vocabulary begins with the captions' even if it reads none, so that all conditions have one network."""
    rows, texts = [each.frame for each in data.captions], [each.text for each in data.captions]
    words = (Vocabulary.from_texts(texts), token_length(texts)) if texts else (None, 2)
    vocabulary, length = words if speech is None else inner_speech.words_of(speech)
    blank = blank_agent(recipe.agent, data.demonstrations, recipe.origin, vocabulary, length, data.held_back)
    blank = replace(blank, acting=recipe.acting)
    written = written_captions(blank, recipe.captioner, rows, texts) if recipe.reads in ("written", "both") else None
    training = AgentTraining(blank, recipe.agent, data.demonstrations, speech, recipe.extra_losses, written)
    model = stages.agent.model(TrainedAgent, partial(training.finish, runtime=runtime), **training.inputs())
    return replace(model, acting=recipe.acting)
