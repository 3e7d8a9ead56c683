"""Commands that write and read Minari datasets."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from ..config.schema import AgentConfig, Runtime
from ..config.settings import check_ranges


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
    captioner: Path | None = None
    """A trained captioner for images of this size, to add inner speech."""
    image_key: str | None = None
    """Which observation is the image, if there are several."""
    text_key: str | None = None
    """Which is the instruction."""
    out: Path = Path("runs/minari")
    seed: int = 0
    agent: AgentConfig = AgentConfig()
    runtime: Runtime = Runtime()

    def run(self) -> None:
        check_ranges({"agent": self.agent, "seed": self.seed, "runtime": self.runtime})
        from ...data.demonstrations import has_demonstrations
        from ...data.minari_import import import_dataset, layout_of, open_dataset
        from ..adapting.cloning import train_agent
        from ..runtime import hosts
        from ..runtime.workspace import Workspace, locked

        dataset = open_dataset(self.dataset)
        layout = layout_of(dataset, self.image_key, self.text_key)
        hosts.start(self.runtime)
        source = {"dataset": dataset.id, "steps": int(dataset.total_steps), "layout": layout}
        with locked(self.out), Workspace(self.out).stage("demonstrations", **source).open() as folder:
            hosts.on_leader(lambda: None if has_demonstrations(folder) else import_dataset(dataset, layout, folder))
            agent = self.out / "agent"
            train_agent(folder, agent, self.agent, captioner=self.captioner, seed=self.seed, runtime=self.runtime)
        print(f"Agent: {agent}")
