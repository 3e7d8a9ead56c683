"""Commands that write and read Minari's and LeRobot's datasets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import tyro

from ...data.errors import InputError
from ...data.places import local_folder
from ..config.presets import preset
from ..config.schema import DatasetConfig, Runtime
from ..config.settings import changed
from .options import Unprefixed, named_settings

if TYPE_CHECKING:
    from ...data.importing import Dataset

CHUNK, OBSERVATIONS_PER_SECOND = "agent.network.actions_per_observation", 5
_MINARI, _LEROBOT = (
    DatasetConfig(agent=each.agent, captioning=each.captioner) for each in map(preset, ("transfer", "tabletop"))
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
        from ..datasets.minari_export import export_dataset
        from ..datasets.worlds import find_demonstrations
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
        from ..datasets.lerobot_export import export_lerobot
        from ..datasets.worlds import find_demonstrations

        export_lerobot(find_demonstrations(self.run_folder), local_folder(self.folder))
        print(f"Dataset: {self.folder}")


def _train(dataset: "Dataset", config: DatasetConfig, usual: DatasetConfig, out: Path, runtime: Runtime) -> None:
    if not (config.captions or config.captioned_frames) and config.captioning != usual.captioning:
        raise InputError("The --captioning settings do nothing without --captions.")
    from ..adapting.own_dataset import train_on_dataset
    from ..runtime import hosts

    hosts.start(runtime)
    print(f"Agent: {train_on_dataset(dataset, config, out, runtime)}")


@dataclass(frozen=True)
class MinariTrain:
    """Train an agent on a Minari dataset of images, instructions, and discrete or continuous actions.

    Run it again to go on where it stopped.
    """

    dataset: tyro.conf.Positional[str]
    """The id of a local dataset, or its folder."""
    out: Path = Path("runs/minari")
    config: Unprefixed[DatasetConfig] = _MINARI
    runtime: Runtime = Runtime()

    def run(self) -> None:
        from ...data.minari_import import MinariDataset

        _train(MinariDataset(self.dataset, self.config), self.config, _MINARI, self.out, self.runtime)


@dataclass(frozen=True)
class LerobotTrain:
    """Train an agent on a LeRobot dataset, with all its cameras and states.

    Unless you set --agent.network.actions-per-observation, the agent observes about five times a second, and chooses
    a chunk of actions each time. Run it again to go on where it stopped.
    """

    folder: tyro.conf.Positional[str]
    """The dataset's, which holds `meta` and `data`."""
    out: Path = Path("runs/lerobot")
    config: Unprefixed[DatasetConfig] = _LEROBOT
    runtime: Runtime = Runtime()
    given: tyro.conf.Suppress[tuple[str, ...]] = ()

    @classmethod
    def defaults(cls, options: Sequence[str]) -> "LerobotTrain":
        return cls(tyro.MISSING_NONPROP, given=named_settings(options))

    def run(self) -> None:
        from ...data.lerobot_import import LerobotDataset

        dataset, config = LerobotDataset(self.folder, self.config), self.config
        if CHUNK not in self.given:
            config = changed(config, {CHUNK: max(1, round(dataset.fps / OBSERVATIONS_PER_SECOND))})
        _train(dataset, config, _LEROBOT, self.out, self.runtime)
