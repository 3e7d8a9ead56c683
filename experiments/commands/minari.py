"""Commands that write and read Minari datasets."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from ...data.errors import InputError
from ..config.presets import preset
from ..config.schema import DatasetConfig, Runtime
from .options import Unprefixed

_TRANSFER = preset("transfer")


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
    out: Path = Path("runs/minari")
    config: Unprefixed[DatasetConfig] = DatasetConfig(agent=_TRANSFER.agent, captioning=_TRANSFER.captioner)
    runtime: Runtime = Runtime()

    def run(self) -> None:
        if not (self.config.captions or self.config.captioned_frames) and self.config.captioning != _TRANSFER.captioner:
            raise InputError("The --captioning settings do nothing without --captions.")
        from ..adapting.own_dataset import train_on_dataset
        from ..runtime import hosts

        hosts.start(self.runtime)
        print(f"Agent: {train_on_dataset(self.dataset, self.config, self.out, self.runtime)}")
