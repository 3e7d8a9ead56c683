"""Commands that take a trained agent further."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro
from annotated_types import Interval

from ...data.errors import InputError
from ...data.files import FORMAT
from ..config.schema import Runtime, TeachConfig
from ..runtime.progress import say
from ..words.config import USUAL_SHOTS
from .options import Flag, Unprefixed, show
from .run import describe_row


@dataclass(frozen=True)
class Teach:
    """Teach a new object from captions alone: to a learner at once, or to a run's bc+cm agent by training.

    A run's agent is scored before and after. Run it again to go on where it stopped.
    """

    run_folder: tyro.conf.Positional[Path]
    """`pretrained-learner`, a learner's folder, or the folder of a finished `reproduce`. It is not changed."""
    object_file: tyro.conf.Positional[Path]
    """The object, as a JSON file of primitives."""
    captions: Path | None = None
    """A file from `innerspeech label`. Without it, the captions are synthetic."""
    preview: Flag = False
    """Only draw preview.png."""
    prepare: Flag = False
    """Only draw the preview and collect the episodes, for `innerspeech label`."""
    out: Path | None = None
    """By default runs/teach-NAME, after the object's file."""
    json: Flag = False
    """Print the results as JSON."""
    config: Unprefixed[TeachConfig] = TeachConfig()
    runtime: Runtime = Runtime()
    shots: Annotated[int, Interval(ge=1, le=1000)] | None = None
    """For a learner: the number of captions, each a frame with a box round the object. By default 5."""

    def _show_a_learner(self, out: Path) -> None:
        from ..training.models import open_agent
        from ..words.showing import EXAMPLES, Showing

        if self.captions or self.prepare or self.config != TeachConfig(self.config.seed):
            raise InputError(
                "A learner is not trained. Of the options, give only --shots, --seed, --preview and --out."
            )
        showing = Showing(open_agent(str(self.run_folder)), self.object_file, out)
        if self.preview:
            return show({"preview": (preview := str(showing.preview()))}, self.json, preview)
        shots, name = self.shots or USUAL_SHOTS, showing.kind.name
        folder = str(showing.teach(shots, self.config.seed))
        say(f"Score it with: innerspeech {shlex.join(['evaluate', folder, '--object', name])}")
        result = {"format": FORMAT, "agent": folder, "object": name, "shots": shots}
        show(result, self.json, f"Examples: {out / EXAMPLES}\nAgent: {folder}")

    def run(self) -> None:
        if self.captions and not self.captions.is_file():
            raise InputError(f"{self.captions} is not a file.")
        from ..adapting.teaching import Lesson
        from ..runtime import hosts
        from ..runtime.workspace import locked
        from ..training.models import SHIPPED, TrainedAgent

        hosts.start(self.runtime)
        out = self.out or Path(f"runs/teach-{self.object_file.stem}")
        if self.shots or str(self.run_folder) in SHIPPED or TrainedAgent.card_path(self.run_folder).exists():
            return self._show_a_learner(out)
        lesson = Lesson(self.run_folder, self.object_file, self.config, out, self.runtime)
        with locked(out):
            say(f"Preview: {lesson.preview()}")
            if self.prepare:
                label = ["label", str(lesson.demonstrations), "--kind", lesson.kind.name, "--out", str(out / "labels")]
                say(f"Caption it with: innerspeech {shlex.join(label)}")
                say(f"Then teach with: --captions {shlex.quote(str(out / 'labels/captions.jsonl'))}")
            if self.preview or self.prepare:
                return show({"preview": str(out / "preview.png")}, self.json, str(out / "preview.png"))
            results = lesson.teach(self.captions)
        summary = "\n".join([*map(describe_row, results["rows"]), f"Agent: {out / 'agent'}"])
        show({"format": FORMAT, **results}, self.json, summary)
