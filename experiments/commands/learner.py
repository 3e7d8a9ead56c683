"""Commands for agents that learn a word from a few examples."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from ...data.files import FORMAT
from ..config.schema import Runtime
from ..house.learner.config import LearnerConfig, WordCurveConfig
from .options import Flag, Unprefixed, show


@dataclass(frozen=True)
class TrainLearner:
    """Make an agent able to learn a word from a few examples, by training on thousands of generated kinds.

    Run it again to go on where it stopped.
    """

    agent: tyro.conf.Positional[str] = "pretrained"
    """An agent's folder, or `pretrained`. It needs parsing fusion."""
    out: Path = Path("runs/learner")
    config: Unprefixed[LearnerConfig] = LearnerConfig()
    runtime: Runtime = Runtime()

    def run(self) -> None:
        from ..house.learner.making import make_learner
        from ..runtime import hosts
        from ..words.opening import open_agent

        hosts.start(self.runtime)
        make_learner(open_agent(self.agent), self.config, self.out, self.runtime)
        print(f"Agent: {self.out / 'agent'}")


@dataclass(frozen=True)
class ScoreLearner:
    """Score a learner by the number of captions, on generated kinds that it never saw, with controls.

    Run it again to go on where it stopped.
    """

    agent: tyro.conf.Positional[str] = "pretrained-learner"
    """A learner's folder, or `pretrained-learner`."""
    objects: tuple[Path, ...] = ()
    """Files of your own objects, to score as a second group."""
    out: Path = Path("runs/words")
    json: Flag = False
    """Print the results as JSON."""
    config: Unprefixed[WordCurveConfig] = WordCurveConfig()

    def run(self) -> None:
        from ..house.learner.curve import WordCurve
        from ..reports.redrawing import redraw
        from ..runtime import hosts
        from ..words.opening import open_agent

        hosts.start()
        results = WordCurve(open_agent(self.agent), self.objects, self.config).run(self.out)
        table, *_ = redraw(self.out).values()
        show({"format": FORMAT, **results}, self.json, f"{table}\n\nReport: {self.out / 'summary.html'}")
