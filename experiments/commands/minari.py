"""Commands that write and read Minari datasets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tyro

from ...data.errors import InputError
from ...data.own_code import resolve
from ...data.phrases import plain
from ...data.ranges import Seed
from ..config.checks import check_losses
from ..config.conditions import CONDITIONS
from ..config.presets import preset
from ..config.schema import AgentConfig, CaptionerConfig, Runtime, under_condition


@dataclass(frozen=True)
class MinariExport:
    """Store a run's demonstrations as a local Minari dataset, without loss.

    It goes where Minari keeps datasets: ~/.minari/datasets, or MINARI_DATASETS_PATH.
    """

    run_folder: tyro.conf.Positional[Path]
    dataset: tyro.conf.Positional[str] = "innerspeech/background-v0"
    """The new dataset's id."""

    def run(self) -> None:
        from ..datasets.minari_export import export_dataset
        from ..datasets.worlds import find_demonstrations
        from ..runtime import hosts

        hosts.start()
        print(f"Dataset: {export_dataset(find_demonstrations(self.run_folder), self.dataset)}")


@dataclass(frozen=True)
class MinariTrain:
    """Train an agent on a Minari dataset of images, instructions, and discrete or continuous actions.

    Run it again to go on where it stopped.
    """

    dataset: tyro.conf.Positional[str]
    """The id of a local dataset, or its folder."""
    captions: Path | None = None
    """Captions of some of its frames, to train a captioner on: a table of episode, step and caption, or a file from
    `innerspeech label`. With it, the agent's defaults are those of the `transfer` preset."""
    held_out: tuple[str, ...] = ()
    """Words that no instruction or answer may have. The audit also counts the captions that have them."""
    captioner: str | None = None
    """Other inner speech: a trained captioner's folder, a caption file to use as it is, or package.module:function."""
    encoding: str | None = None
    """Of the caption file. By default it is detected."""
    image_key: str | None = None
    """Which observation is the image, if there are several."""
    text_key: str | None = None
    """Which is the instruction."""
    out: Path = Path("runs/minari")
    seed: Seed = 0
    agent: AgentConfig = AgentConfig()
    captioning: CaptionerConfig = preset("transfer").captioner
    """The captioner that --captions trains."""
    runtime: Runtime = Runtime()

    @classmethod
    def defaults(cls, options: Sequence[str]) -> "MinariTrain":
        has_captions = any(option.partition("=")[0] == "--captions" for option in options)
        return cls(tyro.MISSING, agent=preset("transfer").agent if has_captions else AgentConfig())

    def _check(self) -> None:
        if self.captions and self.captioner:
            raise InputError("--captions trains a captioner, and --captioner gives one. Leave out either.")
        if self.captions and not self.captions.is_file():
            raise InputError(f"{self.captions} is not a file.")
        if not self.captions and self.captioning != MinariTrain.captioning:
            raise InputError("The --captioning settings do nothing without --captions.")
        if self.captioning.validations > 1:
            raise InputError("captioning.validations needs validation frames, which a dataset lacks. Leave it at 1.")
        speaks = self.captions or self.captioner
        check_losses(self.agent if speaks else under_condition(self.agent, CONDITIONS["bc"]), "the agent")

    def run(self) -> None:
        self._check()
        import jax

        from ...data.frame_captions import read_captions_of_frames
        from ..adapting import own_dataset
        from ..adapting.cloning import clone, speaker_of, speaker_of_captions
        from ..runtime import hosts
        from ..runtime.sharding import check_batches
        from ..runtime.workspace import locked

        source: Any = self.captioner
        if source and ":" in source and not Path(source).exists():
            source = resolve(source, "--captioner")
        hosts.start(self.runtime)
        check_batches(
            {"agent": self.agent, "captioning": self.captioning if self.captions else None}, jax.device_count()
        )
        file = Path(source) if isinstance(source, str) and Path(source).is_file() else self.captions
        with locked(self.out):
            data = own_dataset.imported(self.dataset, self.image_key, self.text_key, self.out)
            captions = read_captions_of_frames(file, data, self.encoding) if file else None
            held_out = tuple(dict.fromkeys(self.held_out))
            counts = own_dataset.audit_dataset(data, captions, held_out, self.out)
            if captions and self.captions:
                source = own_dataset.captioner_of_dataset(
                    data, captions, self.captioning, self.seed, self.out, self.runtime
                )
            speaker = None
            if source:
                speaker = (
                    speaker_of_captions(captions, data)
                    if captions and self.captioner
                    else speaker_of(source, data, self.seed)
                )
            novel = max(counts.values(), default=None)
            agent = self.out / "agent"
            clone(data, agent, self.agent, speaker, self.seed, self.runtime, None, tuple(map(plain, held_out)), novel)
        print(f"Agent: {agent}")
