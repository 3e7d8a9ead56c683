"""Commands that run the experiment and its agents."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import tyro

from ...data.errors import InputError
from ...data.files import FORMAT, atomic_write
from ..config.schema import Experiment, Runtime
from ..config.settings import check_ranges
from .options import Flag, Unprefixed, chosen_preset, show


def describe_row(row: dict[str, Any]) -> str:
    low, high = row["interval"]
    share = "" if row["normalized"] is None else f"{row['normalized']:.3f} of the {row['normalized_by']}'s, "
    return (
        f"{row.get('cell', row['condition']):<10}{row['task']:<10}{row['object']:<12} reward {row['reward']:.3f} "
        f"(95%: {low:.3f}-{high:.3f}), {share}chance {row['chance_reward']:.3f}"
    )


@dataclass(frozen=True)
class Reproduce:
    """Collect data, train the captioner and the agents, evaluate them and write a report.

    Run it again to reuse what is finished and go on with the rest.
    """

    out: Path | None = None
    """The folder for everything. By default runs/PRESET, or runs/PRESET-seedN for a seed other than 0."""
    dry_run: Flag = False
    """Print the networks' parameters, FLOPs and memory per device, and run nothing."""
    devices: int | None = None
    """The number of devices that --dry-run reckons with. By default, those present."""
    json: Flag = False
    """Print the results as JSON."""
    experiment: Unprefixed[Experiment] = Experiment()
    runtime: Runtime = Runtime()

    @classmethod
    def defaults(cls, options: Sequence[str]) -> "Reproduce":
        return cls(experiment=chosen_preset(options))

    def run(self) -> None:
        config = self.experiment
        check_ranges({"devices": self.devices, "runtime": self.runtime, **vars(config)})
        from ..runtime import hosts

        hosts.start(self.runtime)
        if self.dry_run:
            from ..bench.sizing import describe_sizes, sizes

            estimate = sizes(config, self.runtime, self.devices)
            return show(estimate, self.json, describe_sizes(estimate))
        from ..reproduction.running import REPORT, reproduce

        out = self.out or Path("runs") / (config.preset + (f"-seed{config.seed}" if config.seed else ""))
        results = reproduce(config, out, self.runtime)
        if hosts.is_leader():
            summary = "\n".join([*map(describe_row, results["rows"]), f"Report: {out / REPORT}"])
            show({"format": FORMAT, **results}, self.json, summary)


@dataclass(frozen=True)
class Evaluate:
    """Score an agent on one task, in houses that it never saw."""

    agent: tyro.conf.Positional[str]
    """A run's agent folder, or `pretrained`."""
    task: Literal["lift", "ask_color"] = "lift"
    object: str = "drum"
    """Its plain name, such as "teddy bear"."""
    episodes: int = 1000
    seed: int = 0
    people: Path | None = None
    """Normalise by the scores that `innerspeech play` stored in this folder, not by the scripted demonstrator's."""
    json: Flag = False
    """Print the row as JSON."""

    def run(self) -> None:
        check_ranges({"episodes": self.episodes, "seed": self.seed})
        from ..datasets.people import normalized_by_people, people_rewards
        from ..datasets.worlds import world_of_agent
        from ..runtime import hosts
        from ..scoring import evaluation
        from ..training.models import open_agent

        hosts.start()
        rewards = people_rewards(self.people, self.task, self.object) if self.people else None
        model = open_agent(self.agent)
        world = world_of_agent(model)
        plan = [evaluation.Trial(self.task, (self.object,))], self.episodes, self.seed
        row = evaluation.agent_rows(world, model, *plan)[0]
        row = {"study": "evaluate", **evaluation.normalized(row, evaluation.baseline_rows(world, *plan))}
        row = normalized_by_people(row, rewards) if rewards else row
        show(row, self.json, describe_row(row))


@dataclass(frozen=True)
class Demo:
    """Write an animation of an agent at both tasks, with its inner speech beneath."""

    agent: tyro.conf.Positional[str] = "pretrained"
    """A run's agent folder, or `pretrained`."""
    object: str = "drum"
    episodes: int = 2
    """Of each task. They are the first of an evaluation with this seed, however they end."""
    seed: int = 0
    out: Path = Path("demo.gif")

    def run(self) -> None:
        check_ranges({"episodes": self.episodes, "seed": self.seed})
        if self.out.suffix.lower() != ".gif":
            raise InputError(f"The animation is a GIF, so --out should end in .gif, and is {self.out}.")
        from ..datasets.worlds import world_of_agent
        from ..reports.animation import film_episodes, to_gif
        from ..runtime import hosts
        from ..scoring import evaluation
        from ..training.models import open_agent

        hosts.start()
        model = open_agent(self.agent)
        trials = [evaluation.Trial(task, (self.object,)) for task in evaluation.TASKS]
        films = film_episodes(world_of_agent(model), model, trials, self.episodes, self.seed)
        with atomic_write(self.out) as file:
            file.write(to_gif(films))
        endings = [f"{film.instruction} {film.outcome}" for film in films]
        print(*endings, f"Animation: {self.out}", sep="\n")
