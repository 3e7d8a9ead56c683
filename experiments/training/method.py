"""The method: captions train a captioner, it gives every frame inner speech, and that trains an agent.

Each step does only the work that its stage's folder still lacks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...agents.extra_losses import ExtraLosses
from ...data.batches import WrittenCaptions
from ...data.captions import Caption, split_by_image, texts_by_image
from ...data.demonstrations import Demonstrations
from ...data.errors import InputError
from ...data.frame_captions import FrameCaption
from ...data.table import Table
from ...data.vocabulary import Vocabulary, token_length
from ..config.schema import AgentConfig, CaptionerConfig, InnerSpeechConfig, Runtime
from ..config.settings import fingerprint
from ..runtime.workspace import Stage, lacks
from . import inner_speech
from .agent_training import AgentTraining
from .captioner_training import blank_captioner, captioner_batches, train_captioner
from .models import TrainedAgent, TrainedCaptioner
from .references import References
from .starting import inputs_of


class Speaker(NamedTuple):
    """A source of inner speech."""

    kind: str
    identity: str
    write: Callable[[Path], Table]  # fills a folder, or opens what is there


def validation_captions(captions: Sequence[FrameCaption], seed: int) -> dict[int, list[str]]:
    """Those of a tenth of the captioned frames. Choosing weights by them takes no label beyond the given ones."""
    held_back = split_by_image((Caption(str(each.frame), each.text, 0) for each in captions), seed, test=0).validation
    return {int(frame): texts for frame, texts in texts_by_image(held_back).items()}


@dataclass(frozen=True)
class Method:
    data: Demonstrations
    seed: int
    runtime: Runtime
    held_back: tuple[int, ...] = ()  # episodes that no learner sees

    def captioner(
        self,
        stage: Stage,
        config: CaptionerConfig,
        captions: Sequence[FrameCaption],
        notes: dict[str, Any],
        start: tuple[TrainedCaptioner, Table] | None = None,
    ) -> TrainedCaptioner:
        """Every frame that is not held back serves as an unpaired image.

        `start` is a captioner to go on from, with its own frames. Captions then count those frames first.
        """
        frames = start[1].joined(self.data.frames) if start else self.data.frames
        with stage.open(
            captions=fingerprint(captions), frames=self.data.frames.digest(), **inputs_of(config)
        ) as folder:
            if lacks(TrainedCaptioner.card_path(folder)):
                written, size = [caption.text for caption in captions], frames.row_shape[1::-1]
                blank = blank_captioner(config, size, Vocabulary.from_texts(written), token_length(written), notes)
                validation = validation_captions(captions, self.seed) if config.validations > 1 else {}
                rows, _, texts = zip(*(each for each in captions if each.frame not in validation), strict=True)
                unpaired = len(frames) - len(self.data) + self.data.rows_without(self.held_back)
                model = start[0] if start else blank
                batches = captioner_batches(model, config, self.seed, frames, rows, texts, unpaired)
                train_captioner(model, config, batches, References(frames, validation), folder, self.runtime)
        return TrainedCaptioner.load(folder)

    def speaker(self, captioner: TrainedCaptioner, config: InnerSpeechConfig) -> Speaker:
        height, width, _ = self.data.frames.row_shape
        if (captioner.width, captioner.height) != (width, height):
            raise InputError(
                f"The captioner sees {captioner.width}×{captioner.height} images, and these are {width}×{height}."
            )
        write = partial(inner_speech.from_captioner, captioner, self.data.frames, config, self.seed)
        return Speaker(captioner.method, captioner.digest, write)

    def inner_speech(self, stage: Stage, speaker: Speaker, subfolder: str = "") -> Table:
        with stage.open(frames=self.data.frames.digest(), captioner=speaker.identity) as folder:
            return speaker.write(folder / subfolder)

    def agent(
        self,
        stage: Stage,
        config: AgentConfig,
        model: TrainedAgent,
        speech: Table | None,
        extra_losses: ExtraLosses | None = None,
        written: WrittenCaptions | None = None,
    ) -> TrainedAgent:
        """Trains `model`, which is blank or was trained before."""
        training = AgentTraining(model, config, self.seed, self.data, speech, extra_losses, written)
        with stage.open(**training.inputs()) as folder:
            return training.finish(folder, self.runtime, f"Training {model.origin.condition}")
