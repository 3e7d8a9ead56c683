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
from ...data.frame_captions import FrameCaption, checksums, read_frame_captions
from ...data.vocabulary import Vocabulary, token_length
from ...envs.house.domain import House
from ...envs.house.kinds import built_in_kinds
from ...envs.house.settings import HOUSE
from ..config.checks import check_stored_code
from ..config.schema import Runtime, TeachConfig
from ..config.settings import digest, fingerprint, to_json
from ..datasets.audit import Leak, audit_count, audit_demonstrations
from ..datasets.collection import collect
from ..datasets.worlds import world_of
from ..reproduction.begun import RESULTS, config_in
from ..runtime.workspace import Stage, Workspace
from ..training.initializing import initial_params
from ..training.method import Method
from ..training.models import TrainedAgent, TrainedCaptioner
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

    fresh = lightly_jit(partial(initial_params, blank))(jax.random.key(seed))
    return blank.trained(jax.tree.map(grown, fresh, model.params))


class Lesson:
    """Reads the folder `run`, and writes only in `out`. Each stage does the work that its folder still lacks."""

    def __init__(self, run: Path, object_file: Path, config: TeachConfig, out: Path, runtime: Runtime) -> None:
        if out.resolve() == run.resolve():
            raise InputError("--out must not be the run's own folder, whose agent is to be kept.")
        self.run, self.config, self.out, self.runtime = run, config, out, runtime
        self.agent = TrainedAgent.load(run / "agent-bc+cm")
        self.captioner = TrainedCaptioner.load(run / "captioner")
        self.agent.check_trainable()
        self.captioner.check_trainable()
        self.experiment = config_in(run / RESULTS)
        check_stored_code({"agent": self.experiment.agent, "captioner": self.experiment.captioner}, run, False)
        if self.experiment.environment != HOUSE:
            raise InputError(
                f"An object can be taught only in the house, and {run} ran in {self.experiment.environment}."
            )
        self.kind = read_object(object_file, self.agent.vocabulary)
        if known := next(
            (name for name in self.kind.names for kind in built_in_kinds() if kind.is_named_in(name)), None
        ):
            raise InputError(f"{known!r} has a known object's name in it, so captions would mix the two. Rename it.")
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
                House(self.world, featured=self.kind.name, varied=config.varied),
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

    def _updated_captioner(
        self, method: Method, captions: list[tuple[int, str]], vocabulary: Vocabulary, stage: Stage
    ) -> TrainedCaptioner:
        """The run's own captions are rehearsed beside the new ones, and the new frames are the unpaired ones."""
        config = replace(self.experiment.captioner, optimizer=self.config.captioner, validations=1)
        config = replace(config, unpaired_share=self.config.unpaired_share)
        old, old_frames = read_frame_captions(self.run / "captions"), Demonstrations(self.run / "demonstrations").frames
        sums = checksums(method.data.frames, [row for row, _ in captions])
        new = [
            FrameCaption(len(old_frames) + row, sum_, text) for (row, text), sum_ in zip(captions, sums, strict=True)
        ]
        repeats = max(1, round(self.config.new_share * len(old) / len(new)))
        grown = replace(
            self.captioner, caption_length=max(self.captioner.caption_length, token_length(c.text for c in new))
        )
        start = with_vocabulary(grown, vocabulary, self.config.seed), old_frames
        return method.captioner(stage, config, old + new * repeats, {}, start=start)

    def teach(self, caption_file: Path | None) -> dict[str, Any]:
        config, captions, data = self.config, self._captions(caption_file), Demonstrations(self.demonstrations)
        method, workspace = Method(data, config.seed, self.runtime), Workspace(self.out)
        texts = [text for _, text in captions]
        # One vocabulary for both, so that inner speech needs no translation.
        vocabulary = self.agent.vocabulary.extended([*texts, *data.texts])
        settings = {name: value for name, value in vars(config).items() if name not in ("agent", "evaluation")}
        settings |= {"start": self.agent.digest, "captions": digest(captions), "run": self._run_digest()}
        captioner = self._updated_captioner(method, captions, vocabulary, workspace.stage("captioner", **settings))
        stage = workspace.stage("agent", **settings, agent=config.agent)
        speech = method.inner_speech(stage, method.speaker(captioner, self.experiment.inner_speech), "inner-speech")
        origin = replace(
            self.agent.origin,
            held_out=self.held_out,
            novel_captions=sum(map(self.kind.is_named_in, texts)),
            taught=self.kind.name,
            taught_from="typed" if caption_file else "synthetic",
        )
        length = max(self.agent.text_length, token_length(self.world.phrases))
        model = with_vocabulary(self.agent, vocabulary, config.seed)
        model = replace(model, added_kinds=[to_json(self.kind)], origin=origin, text_length=length)
        taught = method.agent(stage, replace(self.experiment.agent, optimizer=config.agent), model, speech)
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
