"""An experiment's stages, and which needs which. Each does only the work that its folder still lacks."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import jax

from ..data import frame_captions
from ..data.demonstrations import Demonstrations
from ..data.errors import InputError
from ..data.table import Table
from ..data.vocabulary import Vocabulary
from ..envs.world import EVALUATION, VALIDATION, World
from . import evaluation, hosts, learners
from .audit import audit
from .caption_quality import ScoredFrames, caption_quality
from .collection import collect
from .config import AgentConfig, Condition, Experiment, Runtime
from .describing import write_inner_speech
from .evaluation import Trial
from .gallery import write_examples
from .models import TrainedAgent, TrainedCaptioner
from .narration import narrate
from .settings import check_ranges
from .sharding import check_batches
from .training import train
from .workspace import Stage, Workspace, lacks, stored

SCORED_EPISODES = 400


@cache
def world_of(width: int, height: int) -> World:
    """One world for each size, so that what is compiled for it is shared."""
    return World(width, height)


def agent_config(config: AgentConfig, condition: Condition) -> AgentConfig:
    """A condition only switches off losses: the data, the network and the updates stay the same."""
    letters = condition.partition("+")[2]
    off = {name: 0.0 for letter, name in (("c", "caption"), ("m", "caption_matching")) if letter not in letters}
    return replace(config, losses=replace(config.losses, **off))  # type: ignore[arg-type]


class Pipeline:
    def __init__(
        self, config: Experiment, workspace: Workspace, runtime: Runtime = Runtime(), prefix: str = ""
    ) -> None:
        self.config, self.workspace, self.runtime, self._prefix = config, workspace, runtime, prefix
        check_ranges(config)
        self.world = world_of(config.demonstrations.width, config.demonstrations.height)
        self.held_out = config.demonstrations.held_out

    def _stage(self, name: str, *sections: str, **more: Any) -> Stage:
        settings = {section: getattr(self.config, section) for section in ("seed", "demonstrations", *sections)}
        return self.workspace.stage(self._prefix + name, **settings, **more)

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """Those that come before any agent."""
        return {
            "demonstrations": self._stage("demonstrations"),
            "validation-frames": self._stage("validation-frames"),
            "test-frames": self._stage("test-frames"),
            "captions": self._stage("captions", "captions"),
            "captioner": self._stage("captioner", "captions", "captioner"),
            "inner_speech": self._stage("inner-speech", "captions", "captioner", "inner_speech"),
        }

    @cached_property
    def _unrestricted(self) -> "Pipeline":
        """The same experiment with nothing held out."""
        config = replace(self.config, demonstrations=replace(self.config.demonstrations, held_out=()))
        return Pipeline(config, self.workspace, self.runtime, "reference-")

    def agent_stage(self, condition: Condition) -> Stage:
        source = self._unrestricted if condition == "reference" else self
        sections = ("captions", "captioner", "inner_speech") if "+" in condition else ("captions",)
        settings = source._stage("", *sections, agent=agent_config(self.config.agent, condition)).settings
        return self.workspace.stage(f"agent-{condition}", **settings)

    def check(self) -> None:
        """Finds bad settings now, rather than after the stages before them have run."""
        config = self.config
        for name in (*self.held_out, *config.evaluation.known):
            self.world.kind_index(name)
        if len(set(self.held_out)) != len(self.held_out) or len(self.held_out) > 3:
            raise InputError("demonstrations.held_out takes up to three different objects.")
        if not config.conditions or not (*self.held_out, *config.evaluation.known):
            raise InputError("There is nothing to score: give at least one condition and one object.")
        check_batches(config, jax.device_count())
        for stage in (*self.stages.values(), *map(self.agent_stage, config.conditions)):
            stage.check()

    @cached_property
    def demonstrations(self) -> Path:
        folder = self.stages["demonstrations"].open()
        collect(self.world, self.config.demonstrations, self.config.seed, folder)
        return folder

    def _scored_frames(self, name: str, stream: int) -> ScoredFrames:
        """Background episodes in other houses, to score the captioner on."""
        folder, config = self.stages[name].open(), self.config.demonstrations
        config = replace(config, episodes=min(SCORED_EPISODES, config.episodes))
        collect(self.world, config, self.config.seed, folder, stream)
        return ScoredFrames(self.world, folder)

    @cached_property
    def validation_frames(self) -> ScoredFrames:
        return self._scored_frames("validation-frames", VALIDATION)

    @cached_property
    def test_frames(self) -> ScoredFrames:
        return self._scored_frames("test-frames", EVALUATION)

    @cached_property
    def _audited(self) -> tuple[list[frame_captions.FrameCaption], dict[str, Any]]:
        config, demonstrations, folder = self.config, self.demonstrations, self.stages["captions"].open()

        def write() -> None:
            captions = narrate(self.world, config.captions, self.held_out, config.seed, demonstrations)
            frame_captions.write_frame_captions(folder, captions, "synthetic")

        if lacks(folder / frame_captions.FILE):
            hosts.on_leader(write)
        captions = frame_captions.read_frame_captions(folder)
        kinds = [self.world.kinds[self.world.kind_index(name)] for name in self.held_out]
        return captions, audit(demonstrations, captions, kinds, config.captions.novel)

    @property
    def captions(self) -> list[frame_captions.FrameCaption]:
        """Every learner needs these, and they come only through the audit."""
        return self._audited[0]

    @property
    def audit(self) -> dict[str, Any]:
        return self._audited[1]

    def _origin(self, **more: Any) -> dict[str, Any]:
        config = self.config
        return {
            "preset": config.preset,
            "held_out": ", ".join(self.held_out) or None,
            "novel_captions": config.captions.novel if self.held_out else 0,
            "seed": config.seed,
            **more,
        }

    @cached_property
    def captioner(self) -> TrainedCaptioner:
        config, (rows, _, texts) = self.config.captioner, zip(*self.captions, strict=True)
        folder, frames = self.stages["captioner"].open(), Demonstrations(self.demonstrations).frames
        if lacks(TrainedCaptioner.card_path(folder)):
            size, vocabulary = (self.world.width, self.world.height), Vocabulary.from_texts(texts)
            model = learners.blank_captioner(config, size, vocabulary, learners.token_length(texts), self._origin())
            batches = learners.captioner_batches(
                model, config, self.config.seed, frames, rows, texts, range(len(frames))
            )
            learners.train_captioner(
                model, config, batches, lambda m: self.validation_frames.accuracy(m), folder, self.runtime
            )
        return TrainedCaptioner.load(folder)

    def captioner_quality(self) -> dict[str, Any]:
        model, folder = self.captioner, self.stages["captioner"].folder

        def score() -> dict[str, Any]:
            frames = self.test_frames
            hosts.on_leader(lambda: write_examples(folder, frames.examples(self.held_out)))
            return caption_quality(model, frames, self.held_out)

        return stored(folder / "quality.json", score)

    @cached_property
    def inner_speech(self) -> Table:
        model, folder = self.captioner, self.stages["inner_speech"].open()
        frames = Demonstrations(self.demonstrations).frames
        write_inner_speech(model, frames, self.config.inner_speech, self.config.seed, folder)
        return Table(folder)

    def agent(self, condition: Condition) -> TrainedAgent:
        source, speaks = self._unrestricted if condition == "reference" else self, "+" in condition
        texts, folder = [caption.text for caption in source.captions], self.agent_stage(condition).open()
        if lacks(TrainedAgent.card_path(folder)):
            config, demonstrations = (
                agent_config(self.config.agent, condition),
                Demonstrations(source.demonstrations),
            )
            origin = source._origin(condition=condition, captioner=self.config.captioner.method if speaks else None)
            origin["novel_captions"] *= speaks
            model = learners.blank_agent(config, demonstrations, texts, origin)
            inner_speech = self.inner_speech if speaks else None
            batches = learners.agent_batches(model, config, self.config.seed, demonstrations, inner_speech)
            learner = learners.agent_learner(model, config, self.config.seed, batches)
            model = model.trained(train(learner, folder, self.runtime, f"Training {condition}"))
            hosts.on_leader(lambda: model.save(folder))
        return TrainedAgent.load(folder)

    @cached_property
    def trials(self) -> list[Trial]:
        objects = dict.fromkeys((*self.held_out, *self.config.evaluation.known))
        return [Trial(task, (name,)) for name in objects for task in evaluation.TASKS]

    @cached_property
    def swaps(self) -> list[Trial]:
        """Asking for each known object in turn, with a held-out one in the room."""
        others = tuple(k.name for k in self.world.kinds if k.portable and k.name not in self.held_out)
        return [Trial("lift", others, name) for name in self.held_out]

    def _scores(
        self, folder: Path, score: Callable[..., list[dict[str, Any]]], trials: list[Trial]
    ) -> list[dict[str, Any]]:
        """Stored under a name that tells evaluations apart, so that a trained agent can be scored anew."""
        config = self.config.evaluation
        stage = Workspace(folder, shared=True).stage("scores", trials=trials, evaluation=config)
        return stored(stage.folder.with_suffix(".json"), lambda: {"rows": score(trials, config.episodes, config.seed)})[
            "rows"
        ]

    def baselines(self) -> list[dict[str, Any]]:
        folder = self.workspace.stage("baselines", width=self.world.width, height=self.world.height).open()
        return self._scores(folder, lambda *plan: evaluation.baseline_rows(self.world, *plan), self.trials)

    def scores(self, condition: Condition) -> list[dict[str, Any]]:
        """A row for each trial, and, for an agent with inner speech, one for each swap."""
        model, folder = self.agent(condition), self.agent_stage(condition).folder
        trials = self.trials + (self.swaps if "+" in condition else [])
        return self._scores(folder, lambda *plan: evaluation.agent_rows(self.world, model, *plan), trials)
