"""An experiment in a world: the source that it gives the method, a recipe for each condition, and their scores."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import jax

from ...data import frame_captions
from ...data.demonstrations import Demonstrations
from ...data.errors import InputError, advise_deleting_if_damaged
from ...data.own_code import resolve
from ...data.vocabulary import Vocabulary, token_length
from ...envs.domain import Domain
from ...envs.examiner import Trial
from ..config.checks import check_losses, check_settings, own_code
from ..config.conditions import CONDITIONS, Condition
from ..config.schema import Experiment, Runtime, under_condition
from ..config.settings import fingerprint
from ..datasets.asking import asked_captions, with_quota
from ..datasets.audit import Rules
from ..datasets.collection import collect, scenes_of
from ..datasets.domains import check_experiment, domain_of, examiner_of, frame_size, played_by_people
from ..datasets.narration import narrate, narrated_captions
from ..pipeline import method
from ..pipeline.source import Source, Speaker
from ..runtime import hosts
from ..runtime.sharding import check_batches
from ..runtime.workspace import Stage, Workspace, lacks, refuse_conflicts
from ..scoring.caption_quality import ScoredFrames
from ..scoring.rows import Row, stored_rows
from ..scoring.scores import agent_rows, baseline_rows
from ..training import inner_speech
from ..training.examples import Examples, kept_examples, stored_quality
from ..training.initializing import check_network
from ..training.models import TrainedAgent, TrainedCaptioner
from ..training.origin import Origin

SCORED_EPISODES = 400


class Pipeline:
    def __init__(
        self, config: Experiment, workspace: Workspace, runtime: Runtime = Runtime(), prefix: str = ""
    ) -> None:
        check_settings(config)
        self.config, self.workspace, self.runtime, self._prefix = config, workspace, runtime, prefix
        self.domain: Domain = domain_of(config)
        self.examiner = examiner_of(self.domain, config.environment)
        self.held_out = config.demonstrations.held_out
        self.conditions = [CONDITIONS[name] for name in config.conditions]
        self._agents: dict[Condition, TrainedAgent] = {}

    def _settings(self, *sections: str, **more: Any) -> dict[str, Any]:
        settings = {name: getattr(self.config, name) for name in ("environment", "seed", "demonstrations", *sections)}
        return settings | more | own_code(settings | more)

    def _stage(self, name: str, *sections: str) -> Stage:
        return self.workspace.stage(self._prefix + name, **self._settings(*sections))

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """Those that come before any agent."""
        return {
            "demonstrations": self._stage("demonstrations"),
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

    def _experiment(self, condition: Condition) -> "Pipeline":
        return self if condition.holds_out else self._unrestricted

    def agent_stage(self, condition: Condition) -> Stage:
        sections = ("captions", "captioner", "inner_speech") if condition.has_inner_speech else ("captions",)
        settings = self._experiment(condition)._settings(*sections, agent=under_condition(self.config.agent, condition))
        return self.workspace.stage(f"agent-{condition.name}", **settings)

    def check(self) -> None:
        """Finds bad settings now, rather than after the stages before them have run."""
        config, words = self.config, (*self.held_out, *self.config.evaluation.known)
        check_experiment(self.examiner, config)
        if not (self.conditions and words):
            raise InputError("There is nothing to score: give at least one condition and one object.")
        for condition in self.conditions:
            check_losses(under_condition(config.agent, condition), condition.name)
        for network in (config.agent.network, config.captioner.network):
            check_network(network, frame_size(self.domain))
        check_batches(config, jax.device_count())
        earlier = [stage for c in self.conditions for stage in self._experiment(c).stages.values()]
        refuse_conflicts([*earlier, self._baselines_stage, *map(self.agent_stage, self.conditions)])

    @cached_property
    def demonstrations(self) -> Demonstrations:
        config = self.config.demonstrations
        extra, inputs = played_by_people(self.domain, config)
        with self.stages["demonstrations"].open(**inputs) as folder:
            collect(self.domain, config, self.config.seed, folder, extra=extra)
        return Demonstrations(folder)

    @cached_property
    def test_frames(self) -> ScoredFrames:
        """Further demonstrations, which no learner sees, to score the captioner on."""
        config = self.config.demonstrations
        config = replace(config, episodes=min(SCORED_EPISODES, config.episodes))
        with self.stages["test-frames"].open() as folder:
            collect(self.domain, config, self.config.seed, folder, split="evaluation")
        return ScoredFrames(self.examiner, folder)

    def _asked(self, function: str) -> list[frame_captions.FrameCaption]:
        count, frames = self.config.captions.count, self.demonstrations.frames
        stage = self.workspace.stage(f"{self._prefix}asked-captions", **self._settings(function=function, count=count))
        with stage.open(frames=frames.digest()) as folder:
            return asked_captions(resolve(function, "captions.function"), frames, count, self.config.seed, folder)

    @cached_property
    def source(self) -> Source:
        config, data = self.config, self.demonstrations

        function, novel = config.captions.function, config.captions.novel
        # Before the stage is begun, so that a refusal leaves nothing to delete.
        asked = with_quota(self.domain, self._asked(function), self.held_out, novel) if function else None

        def write() -> None:
            captions = asked or narrate(self.domain, config.captions, self.held_out, config.seed, data.folder)
            frame_captions.write_frame_captions(folder, captions, function or "synthetic")

        with self.stages["captions"].open(
            frames=data.frames.digest(), scenes=scenes_of(data.folder).digest()
        ) as folder:
            if lacks(folder / frame_captions.FILE):
                hosts.on_leader(write)
        with advise_deleting_if_damaged(folder / frame_captions.FILE):
            captions = frame_captions.read_frame_captions(folder)
        return Source(data, captions, Rules(self.held_out, novel, domain=self.domain))

    def _origin(self, condition: Condition) -> Origin:
        config = self.config
        novel: int | None = config.captions.novel if self.held_out else 0
        captioner: str | None = config.captioner.method
        if not condition.has_inner_speech:
            novel, captioner = 0, None
        elif not self.has_inner_speech(condition):
            captioner = None
        elif config.inner_speech.source == "narrator":
            novel, captioner = None, "narrator"
        return Origin(config.preset, self.held_out, novel, config.seed, condition.name, captioner, config.environment)

    def has_inner_speech(self, condition: Condition) -> bool:
        return condition.has_inner_speech and self.config.agent.caption_source != "written"

    @property
    def needs_captioner(self) -> bool:
        return self.config.inner_speech.source == "captioner" and any(map(self.has_inner_speech, self.conditions))

    def _recipe(self, condition: Condition) -> method.Recipe:
        config, narrates = (
            self.config,
            self.has_inner_speech(condition) and self.config.inner_speech.source == "narrator",
        )
        return method.Recipe(
            self._origin(condition),
            under_condition(config.agent, condition),
            config.agent.caption_source if condition.has_inner_speech else "nothing",
            config.captioner,
            config.inner_speech,
            config.acting,
            self._narrator() if narrates else None,
        )

    def _stages_of(self, condition: Condition) -> method.Stages:
        shared = (self.stages["captioner"], self.stages["inner_speech"]) if self.has_inner_speech(condition) else ()
        return method.Stages(self.agent_stage(condition), *shared)

    @cached_property
    def captioner(self) -> TrainedCaptioner:
        stages = method.Stages(self.agent_stage(both := CONDITIONS["bc+cm"]), self.stages["captioner"])
        return method.captioner(self.source.audited, self._recipe(both), stages, self.runtime)

    def examples(self) -> Examples:
        return kept_examples(self.stages["captioner"].folder, lambda: self.test_frames.examples(self.held_out))

    def captioner_quality(self) -> dict[str, Any]:
        model, folder = self.captioner, self.stages["captioner"].folder
        self.examples()
        return stored_quality(folder, model, lambda: self.test_frames.quality(model, self.held_out))

    def _narrator(self) -> Speaker:
        data, captions = self.demonstrations, self.source.audited.captions
        texts = [caption.text for caption in captions]
        words = Vocabulary.from_texts(texts), token_length(texts)
        describe = partial(narrated_captions, self.domain, data.folder, *words, self.config)
        return Speaker(
            "narrator", fingerprint(captions), partial(inner_speech.from_tokens, describe, data.frames, words[0])
        )

    def agent(self, condition: Condition) -> TrainedAgent:
        if condition not in self._agents:
            own, stages = self._experiment(condition), self._stages_of(condition)
            self._agents[condition] = method.run(own.source, own._recipe(condition), stages, self.runtime)
        return self._agents[condition]

    @cached_property
    def trials(self) -> list[Trial]:
        config = self.config.evaluation
        return self.examiner.trials((*self.held_out, *config.known), config.variation, config.houses)

    @cached_property
    def _baselines_stage(self) -> Stage:
        data, where = self.config.demonstrations, {"environment": self.config.environment}
        return self.workspace.stage("baselines", width=data.width, height=data.height, **where, **own_code(where))

    def baselines(self) -> list[Row]:
        with self._baselines_stage.open() as folder:
            score = partial(baseline_rows, self.examiner)
        return stored_rows(folder, score, self.trials, self.config.evaluation)

    def _trials_of(self, condition: Condition) -> list[Trial]:
        swaps = self.examiner.swaps(self.held_out, self.config.evaluation.variation, self.config.evaluation.houses)
        return self.trials + (swaps if condition.has_inner_speech else [])

    def scores(self, condition: Condition) -> list[Row]:
        """A row for each trial, and, for an agent with inner speech, one for each swap."""
        model, folder = self.agent(condition), self.agent_stage(condition).folder
        trials = self._trials_of(condition)
        return stored_rows(folder, partial(agent_rows, self.examiner, model), trials, self.config.evaluation, model)
