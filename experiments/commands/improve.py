"""Commands that take a trained agent further."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import tyro

from ...data.errors import InputError
from ...data.files import FORMAT
from ..config.schema import FinetuneConfig, Runtime, TeachConfig
from ..runtime.progress import say
from .options import Flag, Unprefixed, show
from .run import describe_row


@dataclass(frozen=True)
class Teach:
    """Teach a run's bc+cm agent a new object, from captions alone, and score it before and after.

    Run it again to go on where it stopped.
    """

    run_folder: tyro.conf.Positional[Path]
    """The folder of a finished `reproduce`. It is not changed."""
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

    def run(self) -> None:
        if self.captions and not self.captions.is_file():
            raise InputError(f"{self.captions} is not a file.")
        from ..adapting.teaching import Lesson
        from ..runtime import hosts
        from ..runtime.workspace import locked

        hosts.start(self.runtime)
        out = self.out or Path(f"runs/teach-{self.object_file.stem}")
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


@dataclass(frozen=True)
class Finetune:
    """Improve a cloned agent from reward on background tasks, with V-MPO, and score it before and after."""

    agent: tyro.conf.Positional[str] = "pretrained"
    """A run's agent folder, or `pretrained`."""
    out: Path = Path("runs/finetune")
    json: Flag = False
    """Print the results as JSON."""
    config: Unprefixed[FinetuneConfig] = FinetuneConfig()
    runtime: Runtime = Runtime()

    def run(self) -> None:
        from ..adapting.finetuning import finetune
        from ..runtime import hosts
        from ..training.models import open_agent

        hosts.start(self.runtime)
        results = finetune(open_agent(self.agent), self.config, self.out, self.runtime)
        summary = "\n".join([*map(describe_row, results["rows"]), f"Agent: {self.out / 'agent'}"])
        show({"format": FORMAT, **results}, self.json, summary)
