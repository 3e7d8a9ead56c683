"""An experiment's stages, and which needs which. Each does only the work that its folder still lacks."""

import itertools
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jax

from ...data import frame_captions
from ...data.demonstrations import Demonstrations
from ...data.errors import InputError
from ...data.table import Table
from ...data.vocabulary import Vocabulary
from ...envs.house.world import EVALUATION, VALIDATION
from ..config.schema import AgentConfig, Condition, Experiment, Runtime
from ..config.settings import check_ranges
from ..datasets.audit import audit
from ..datasets.collection import collect
from ..datasets.narration import narrate, narrated_captions
from ..datasets.people import people_shards
from ..datasets.worlds import world_of
from ..runtime import hosts
from ..runtime.sharding import check_batches
from ..runtime.workspace import Stage, Workspace, lacks, stored
from ..scoring import evaluation
from ..scoring.caption_quality import ScoredFrames, caption_quality
from ..scoring.evaluation import Trial
from ..training import learners
from ..training.describing import sampled_captions, write_inner_speech
from ..training.examples import write_examples
from ..training.loop import train
from ..training.models import TrainedAgent, TrainedCaptioner

SCORED_EPISODES = 400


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
        config = self.config.demonstrations
        extra = people_shards(self.world, Path(config.people), self.held_out) if config.people else ()
        with self.stages["demonstrations"].open() as folder:
            collect(self.world, config, self.config.seed, folder, extra=extra)
        return folder

    def _scored_frames(self, name: str, stream: int) -> ScoredFrames:
        """Background episodes in other houses, to score the captioner on."""
        config = self.config.demonstrations
        config = replace(config, episodes=min(SCORED_EPISODES, config.episodes))
        with self.stages[name].open() as folder:
            collect(self.world, config, self.config.seed, folder, stream=stream)
        return ScoredFrames(self.world, folder)

    @cached_property
    def validation_frames(self) -> ScoredFrames:
        return self._scored_frames("validation-frames", VALIDATION)

    @cached_property
    def test_frames(self) -> ScoredFrames:
        return self._scored_frames("test-frames", EVALUATION)

    @cached_property
    def _audited(self) -> tuple[list[frame_captions.FrameCaption], dict[str, Any]]:
        config, demonstrations, folder = self.config, self.demonstrations, self.stages["captions"].folder

        def write() -> None:
            captions = narrate(self.world, config.captions, self.held_out, config.seed, demonstrations)
            frame_captions.write_frame_captions(folder, captions, "synthetic")

        with self.stages["captions"].open():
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

    @property
    def needs_captioner(self) -> bool:
        return self.config.inner_speech.source == "captioner" and any("+" in c for c in self.config.conditions)

    @cached_property
    def captioner(self) -> TrainedCaptioner:
        config, (rows, _, texts) = self.config.captioner, zip(*self.captions, strict=True)
        seed, frames = self.config.seed, Demonstrations(self.demonstrations).frames
        with self.stages["captioner"].open() as folder:
            if lacks(TrainedCaptioner.card_path(folder)):
                size, vocabulary = (self.world.width, self.world.height), Vocabulary.from_texts(texts)
                model = learners.blank_captioner(config, size, vocabulary, learners.token_length(texts), self._origin())
                batches = learners.captioner_batches(model, config, seed, frames, rows, texts, range(len(frames)))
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
        config, frames = self.config, Demonstrations(self.demonstrations).frames
        if config.inner_speech.source == "captioner":
            vocabulary = self.captioner.vocabulary
            describe = partial(sampled_captions, self.captioner, frames, config.inner_speech, config.seed)
        else:
            vocabulary = Vocabulary.from_texts(caption.text for caption in self.captions)
            describe = partial(narrated_captions, self.world, self.demonstrations, vocabulary, config)
        with self.stages["inner_speech"].open() as folder:
            write_inner_speech(describe, frames, vocabulary, folder)
        return Table(folder)

    def _agent_origin(self, condition: Condition) -> dict[str, Any]:
        if "+" not in condition:
            return self._origin(condition=condition, captioner=None, novel_captions=0)
        if self.config.inner_speech.source == "narrator":
            return self._origin(condition=condition, captioner="narrator", novel_captions=None)
        return self._origin(condition=condition, captioner=self.config.captioner.method)

    def agent(self, condition: Condition) -> TrainedAgent:
        source, seed = self._unrestricted if condition == "reference" else self, self.config.seed
        config, texts = agent_config(self.config.agent, condition), [caption.text for caption in source.captions]
        with self.agent_stage(condition).open() as folder:
            if lacks(TrainedAgent.card_path(folder)):
                demonstrations = Demonstrations(source.demonstrations)
                speech = Vocabulary.from_texts(texts), learners.token_length(texts)
                model = learners.blank_agent(config, demonstrations, *speech, source._agent_origin(condition))
                inner_speech = self.inner_speech if "+" in condition else None
                batches = learners.agent_batches(model, config, seed, demonstrations, inner_speech)
                learner = learners.agent_learner(model, config, seed, batches)
                model = model.trained(train(learner, folder, self.runtime, f"Training {condition}"))
                hosts.on_leader(lambda: model.save(folder))
        return TrainedAgent.load(folder)

    @cached_property
    def trials(self) -> list[Trial]:
        objects = dict.fromkeys((*self.held_out, *self.config.evaluation.known))
        return [Trial(task, (name,)) for name in objects for task in evaluation.TASKS]

    @cached_property
    def swaps(self) -> list[Trial]:
        """With a held-out object in the room, asking for each known object in turn, and for any other held-out one."""
        others = tuple(k.name for k in self.world.kinds if k.portable and k.name not in self.held_out)
        pairs = itertools.product(itertools.permutations(self.held_out, 2), evaluation.TASKS)
        return [Trial("lift", others, name) for name in self.held_out] + [Trial(t, (a,), b) for (a, b), t in pairs]

    @cached_property
    def _baselines_stage(self) -> Stage:
        return self.workspace.stage("baselines", width=self.world.width, height=self.world.height)

    @property
    def baselines_path(self) -> Path:
        return evaluation.rows_path(self._baselines_stage.folder, self.trials, self.config.evaluation)

    def baselines(self) -> list[dict[str, Any]]:
        with self._baselines_stage.open() as folder:
            score = partial(evaluation.baseline_rows, self.world)
        return evaluation.stored_rows(folder, score, self.trials, self.config.evaluation)

    def scores(self, condition: Condition) -> list[dict[str, Any]]:
        """A row for each trial, and, for an agent with inner speech, one for each swap."""
        model, folder = self.agent(condition), self.agent_stage(condition).folder
        trials = self.trials + (self.swaps if "+" in condition else [])
        return evaluation.stored_rows(
            folder, partial(evaluation.agent_rows, self.world, model), trials, self.config.evaluation
        )
