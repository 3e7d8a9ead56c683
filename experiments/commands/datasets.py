"""Commands that write and read Minari's and LeRobot's datasets."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

import tyro

from ...data.errors import InputError
from ...data.places import local_folder
from ..config.presets import preset
from ..config.schema import DatasetConfig, Runtime
from ..config.settings import changed
from .options import Unprefixed, named_settings

if TYPE_CHECKING:
    from ...data.importing import Dataset

_USUAL = changed(
    DatasetConfig(agent=preset("transfer").agent, captioning=preset("transfer").captioner),
    {"agent.caption_source": "written"},
)


@dataclass(frozen=True)
class MinariExport:
    """Store a run's demonstrations as a local Minari dataset, without loss.

    It goes where Minari keeps datasets: ~/.minari/datasets, or MINARI_DATASETS_PATH.
    """

    run_folder: tyro.conf.Positional[Path]
    dataset: tyro.conf.Positional[str] = "innerspeech/background-v0"
    """The new dataset's id."""

    def run(self) -> None:
        from ...data.demonstrations import find_demonstrations
        from ..house.minari_export import export_dataset
        from ..runtime import hosts

        hosts.start()
        print(f"Dataset: {export_dataset(find_demonstrations(self.run_folder), self.dataset)}")


@dataclass(frozen=True)
class LerobotExport:
    """Store a run's demonstrations as a LeRobot dataset with video, and its captions beside them."""

    run_folder: tyro.conf.Positional[Path]
    folder: tyro.conf.Positional[Path]
    """The new dataset's."""

    def run(self) -> None:
        from ...data.demonstrations import find_demonstrations
        from ..datasets.lerobot_export import export_lerobot

        export_lerobot(find_demonstrations(self.run_folder), local_folder(self.folder))
        print(f"Dataset: {self.folder}")


@dataclass(frozen=True, kw_only=True)
class _Train:
    out: Path
    config: Unprefixed[DatasetConfig] = _USUAL
    runtime: Runtime = Runtime()
    given: tyro.conf.Suppress[tuple[str, ...]] = ()

    @classmethod
    def defaults(cls, options: Sequence[str]) -> Self:
        return cls(tyro.MISSING_NONPROP, given=named_settings(options))  # type: ignore[call-arg]

    def train(self, dataset: "Dataset") -> None:
        config = self.config
        if not (config.captions or config.captioned_frames) and config.captioning != _USUAL.captioning:
            raise InputError("The --captioning settings do nothing without --captions.")
        from ..adapting.amounts import suited_settings
        from ..adapting.own_dataset import train_on_dataset
        from ..explaining.explanation import PAGE, explain, in_lines
        from ..runtime import hosts
        from ..training.models import TrainedAgent

        hosts.start(self.runtime)
        suited = suited_settings(dataset, config, self.given)
        agent = train_on_dataset(dataset, changed(config, suited), self.out, self.runtime)
        print(f"Agent: {agent}")
        if TrainedAgent.load(agent).held_back:
            print(*in_lines(explain(self.out)), f"Pictures: {self.out / PAGE}", sep="\n")
        else:
            print("Verdict: It cannot be told whether this agent works, since no episode could be held back.")
        print(f"Next, if you have a simulator: innerspeech explain {shlex.quote(str(self.out))} --env module:ID")


@dataclass(frozen=True)
class MinariTrain(_Train):
    """Train an agent on a Minari dataset of images, instructions, and discrete or continuous actions.

    The number of updates follows from the dataset, unless you give it. Run it again to go on where it stopped.
    """

    dataset: tyro.conf.Positional[str]
    """The id of a local dataset, or its folder."""
    out: Path = field(default=Path("runs/minari"), kw_only=True)

    def run(self) -> None:
        from ...data.minari_import import MinariDataset

        self.train(MinariDataset(self.dataset, self.config))


@dataclass(frozen=True)
class LerobotTrain(_Train):
    """Train an agent on a LeRobot dataset, with all its cameras and states.

    The length of a chunk of actions, the network's sizes and the number of updates follow from the dataset, unless
    you give them. Run it again to go on where it stopped.
    """

    folder: tyro.conf.Positional[str]
    """The dataset's, which holds `meta` and `data`."""
    out: Path = field(default=Path("runs/lerobot"), kw_only=True)

    def run(self) -> None:
        from ...data.lerobot.dataset import LerobotDataset

        self.train(LerobotDataset(self.folder, self.config))
