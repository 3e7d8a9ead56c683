"""Commands that serve a page."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from ...data.errors import require
from ...data.ranges import Range
from ..runtime.progress import say
from .options import Unprefixed


@dataclass(frozen=True)
class Address:
    host: str = "127.0.0.1"
    """The address to listen on. Anyone who can reach it can use the page: there is no login."""
    port: Annotated[int, Range(0, 65535)] = 8000
    """0 picks a free one."""

    def check(self) -> None:
        for module in ("flask", "waitress"):
            require(module, extra="browser")


@dataclass(frozen=True)
class Label:
    """Serve a page on which people caption frames of the demonstrations, or your own images."""

    source: tyro.conf.Positional[Path] = Path("runs/quick")
    """A run's folder, the folder of `teach --prepare`, or a folder of images."""
    kind: str | None = None
    """Highlight only this object, such as drum."""
    out: Path = Path("runs/labels")
    """The folder for captions.jsonl, and for the frames that were captioned. Earlier captions there are kept."""
    address: Unprefixed[Address] = Address()

    def run(self) -> None:
        self.address.check()
        from ...data.labels import LabelFile
        from ..browser.label import label_app
        from ..browser.serving import serve
        from ..browser.subjects import HouseFrames, OwnImages, Subjects
        from ..datasets.worlds import find_demonstrations
        from ..runtime import hosts
        from ..runtime.workspace import locked

        hosts.start()
        subjects: Subjects
        if _is_run(self.source) or self.kind:
            images = self.out / "images"
            subjects = HouseFrames(find_demonstrations(self.source), self.kind, images)
        else:
            images, subjects = self.source, OwnImages(self.source)
        with locked(self.out):
            labels = LabelFile(self.out / "captions.jsonl")
            train = shlex.join(["captioner", "train", str(labels.path), "--images", str(images)])
            say(f"Train on the captions with: innerspeech {train}")
            serve(label_app(subjects, labels, self.address.host), self.address.host, self.address.port)


def _is_run(folder: Path) -> bool:
    return any((folder / below / "stage.json").exists() for below in ("", "demonstrations"))


@dataclass(frozen=True)
class Play:
    """Serve a page on which people do the tasks, or, with --agent, instruct a trained agent."""

    agent: str | None = None
    """A run's agent folder, or `pretrained`."""
    object: str = "drum"
    """What the tasks are about. With --agent, it is always in the room."""
    out: Path = Path("runs/people")
    """The folder for people's scores and episodes. Earlier ones there are kept."""
    address: Unprefixed[Address] = Address()

    def run(self) -> None:
        self.address.check()
        from ..browser.instruct import instruct_app
        from ..browser.play import play_app
        from ..browser.serving import serve
        from ..datasets.worlds import world_of
        from ..runtime import hosts
        from ..runtime.workspace import locked
        from ..training.models import open_agent

        hosts.start()
        host, port = self.address.host, self.address.port
        if self.agent is not None:
            return serve(instruct_app(open_agent(self.agent), self.object, host), host, port)
        app = play_app(world_of(64, 48), self.object, self.out, host)
        with locked(self.out):
            serve(app, host, port)
