"""Teaches a trained agent a new object, from captions of it and through inner speech alone."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from ...data.compiling import lightly_jit
from ...data.demonstrations import Demonstrations
from ...data.errors import InputError
from ...data.files import read_document
from ...data.frame_captions import read_frame_captions
from ...data.vocabulary import Vocabulary
from ...envs.house.domain import House
from ..config.schema import HOUSE, Experiment, Runtime, TeachConfig
from ..config.settings import changed, fingerprint, to_json
from ..datasets.audit import Leak, audit_count, audit_demonstrations
from ..datasets.collection import collect
from ..datasets.worlds import world_of
from ..reproduction.running import RESULTS
from ..runtime.workspace import Workspace, lacks
from ..training import learners
from ..training.agent_training import AgentTraining
from ..training.inner_speech import from_captioner
from ..training.models import TrainedAgent, TrainedCaptioner
from ..training.origin import Origin
from .comparison import compare
from .new_object import read_object, synthetic_captions, typed_captions, write_preview

Model = TypeVar("Model", TrainedAgent, TrainedCaptioner)


def with_vocabulary(model: Model, vocabulary: Vocabulary, seed: int) -> Model:
    """The same network for a vocabulary that begins with its own. Only the new words' weights are fresh."""
    blank = replace(model, vocabulary=vocabulary, params=None)

    def grown(fresh: jax.Array, old: np.ndarray) -> np.ndarray:
        array = np.array(fresh)
        array[tuple(map(slice, old.shape))] = old
        return array

    fresh = lightly_jit(partial(learners.initial_params, blank))(jax.random.key(seed))
    return blank.trained(jax.tree.map(grown, fresh, model.params))


class Lesson:
    """Reads the folder `run`, and writes only in `out`. Each stage does the work that its folder still lacks."""

    def __init__(self, run: Path, object_file: Path, config: TeachConfig, out: Path, runtime: Runtime) -> None:
        if out.resolve() == run.resolve():
            raise InputError("--out must not be the run's own folder, whose agent is to be kept.")
        self.run, self.config, self.out, self.runtime = run, config, out, runtime
        self.agent = TrainedAgent.load(run / "agent-bc+cm")
        self.captioner = TrainedCaptioner.load(run / "captioner")
        self.experiment = changed(Experiment(), read_document(run / RESULTS, "config")["config"])
        if self.experiment.environment != HOUSE:
            raise InputError(
                f"An object can be taught only in the house, and {run} ran in {self.experiment.environment}."
            )
        self.kind = read_object(object_file, self.agent.vocabulary)
        self.world = world_of(self.agent.width, self.agent.height, [to_json(self.kind)])
        self.held_out = (self.kind.name, *self.agent.origin.held_out)
        self._unnamed = [self.world.kinds[self.world.kind_index(name)] for name in self.agent.origin.held_out]
        for name in config.evaluation.known:
            self.world.kind_index(name)

    def preview(self) -> Path:
        write_preview(self.world, self.kind, self.out / "preview.png")
        return self.out / "preview.png"

    @cached_property
    def demonstrations(self) -> Path:
        config = replace(self.experiment.demonstrations, held_out=self.held_out, episodes=self.config.episodes)
        config, seed = replace(config, people=None), self.config.seed
        stage = Workspace(self.out).stage("demonstrations", demonstrations=config, seed=seed, object=self.kind)
        with stage.open() as folder:
            collect(
                House(self.world, featured=self.kind.name, varied=config.varied, curiosity=config.curiosity),
                config,
                seed,
                folder,
            )
        return folder

    def _captions(self, file: Path | None) -> list[tuple[int, str]]:
        """Audited: the new episodes involve no held-out object, and the captions name none but the new one."""
        data, house, count = Demonstrations(self.demonstrations), House(self.world), self.config.synthetic_captions
        for name in self.held_out:
            audit_demonstrations(house, data, name)
        if file:
            captions = typed_captions(file, self.kind, data.frames)
        else:
            captions = synthetic_captions(self.world, self.kind, self._unnamed, count, self.config.seed, data.folder)
            audit_count(house, [text for _, text in captions], self.kind.name, count)
        for kind in self._unnamed:
            if naming := [text for _, text in captions if kind.is_named_in(text)]:
                raise Leak(f"a new caption names the {kind.name}, which is held out too: {naming[0]!r}. Remove it.")
        return captions

    def _update_captioner(self, captions: list[tuple[int, str]], vocabulary: Vocabulary, folder: Path) -> None:
        """The run's own captions are rehearsed beside the new ones, and the new frames are the unpaired ones."""
        config = replace(self.experiment.captioner, optimizer=self.config.captioner, validations=1)
        config = replace(config, unpaired_share=self.config.unpaired_share)
        old = [(caption.frame, caption.text) for caption in read_frame_captions(self.run / "captions")]
        old_frames = Demonstrations(self.run / "demonstrations").frames
        frames = old_frames.joined(Demonstrations(self.demonstrations).frames)
        repeats = max(1, round(self.config.new_share * len(old) / len(captions)))
        rows, texts = zip(*old, *[(len(old_frames) + row, text) for row, text in captions] * repeats, strict=True)
        model, seed = with_vocabulary(self.captioner, vocabulary, self.config.seed), self.config.seed
        batches = learners.captioner_batches(
            model, config, seed, frames, rows, texts, range(len(old_frames), len(frames))
        )
        learners.train_captioner(model, config, batches, None, folder, self.runtime)

    def _updated_agent(self, captioner: TrainedCaptioner, origin: Origin, folder: Path) -> TrainedAgent:
        config, seed = replace(self.experiment.agent, optimizer=self.config.agent), self.config.seed
        data = Demonstrations(self.demonstrations)
        speech = from_captioner(captioner, data.frames, self.experiment.inner_speech, seed, folder / "inner-speech")
        model = with_vocabulary(self.agent, captioner.vocabulary, seed)
        length = max(model.text_length, learners.token_length(self.world.phrases))
        model = replace(model, added_kinds=[to_json(self.kind)], origin=origin, text_length=length)
        return AgentTraining(model, config, seed, data, speech).finish(folder, self.runtime, "Updating the agent")

    def teach(self, caption_file: Path | None) -> dict[str, Any]:
        config, captions, data = self.config, self._captions(caption_file), Demonstrations(self.demonstrations)
        texts = [text for _, text in captions]
        # One vocabulary for both, so that inner speech needs no translation.
        vocabulary = self.agent.vocabulary.extended([*texts, *data.texts])
        settings = {name: value for name, value in vars(config).items() if name not in ("agent", "evaluation")}
        settings |= {"start": self.agent.digest, "captions": learners.fingerprint(captions)}
        inputs = {"demonstrations": data.digest(), "run": self._run_digest()}
        with Workspace(self.out).stage("captioner", **settings).open(**inputs) as folder:
            if lacks(TrainedCaptioner.card_path(folder)):
                self._update_captioner(captions, vocabulary, folder)
        captioner = TrainedCaptioner.load(folder)
        origin = replace(
            self.agent.origin,
            held_out=self.held_out,
            novel_captions=sum(map(self.kind.is_named_in, texts)),
            taught=self.kind.name,
            taught_from="typed" if caption_file else "synthetic",
        )
        stage = Workspace(self.out).stage("agent", **settings, agent=config.agent)
        with stage.open(**inputs, captioner=captioner.digest) as folder:
            taught = self._updated_agent(captioner, origin, folder)
        objects = (*self.held_out, *config.evaluation.known)
        return compare("teach", self.world, self.agent, taught, objects, config, self.out)

    def _run_digest(self) -> str:
        """Of all that is read from the run."""
        frames, captions = (
            Demonstrations(self.run / "demonstrations").frames,
            read_frame_captions(self.run / "captions"),
        )
        experiment = self.experiment.captioner, self.experiment.inner_speech, self.experiment.agent
        return fingerprint([self.captioner.digest, frames.digest(), captions, experiment])
