"""Commands that serve a page."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro
from annotated_types import Interval

from ...data.errors import InputError, require
from ...data.selection import Selection
from ...legacy.migrate import read_current
from ..runtime.progress import say
from .options import Unprefixed

if TYPE_CHECKING:
    from ...data.demonstrations import Demonstrations
    from ...data.importing import Dataset
    from ..browser.subjects import Subjects


@dataclass(frozen=True)
class Address:
    host: str = "127.0.0.1"
    """The address to listen on. Anyone who can reach it can use the page: there is no login."""
    port: Annotated[int, Interval(ge=0, le=65535)] = 8000
    """0 picks a free one."""

    def check(self) -> None:
        for module in ("flask", "waitress"):
            require(module, extra="browser")


@dataclass(frozen=True)
class Label:
    """Serve a page on which people caption frames of the demonstrations, or your own images."""

    source: tyro.conf.Positional[Path] = Path("runs/quick")
    """A run's folder, the folder of `teach --prepare` or of training on a dataset, a LeRobot dataset's folder, a local
    Minari dataset's id or folder, or a folder of images."""
    kind: str | None = None
    """In the house, highlight only this object, such as drum."""
    out: Path = Path("runs/labels")
    """The folder for captions.jsonl, and for the frames that were captioned. Earlier captions there are kept."""
    address: Unprefixed[Address] = Address()
    selection: Unprefixed[Selection] = Selection()

    def _subjects(self, file: Path) -> tuple["Subjects", list[str]]:
        """What to show, and the arguments of the command that trains on the captions in `file`."""
        from ...data.demonstrations import Demonstrations
        from ..adapting.own_dataset import imported
        from ..browser.subjects import HouseFrames, OwnImages, StoredFrames
        from ..datasets.worlds import find_demonstrations, is_of_the_house

        reader, images = _reader_of(self.source), self.out / "images"
        folder = find_demonstrations(self.source) if _is_run(self.source) else None
        if not (reader or self.source.is_dir()):
            raise InputError(f"{self.source} is not a folder, nor a Minari dataset's id such as mine/walks-v0.")
        if self.selection != Selection() and not reader:
            raise InputError(
                f"--episodes, --image-key, --text-key, --leave-out and --height are for a dataset, and {self.source} "
                "is not one."
            )
        train_captioner = ["captioner", "train", str(file), "--images"]
        if folder and is_of_the_house(folder):
            return HouseFrames(folder, self.kind, images), [*train_captioner, str(images)]
        if self.kind:
            raise InputError(f"--kind is for demonstrations of the house, and {self.source} holds none. Leave it out.")
        if dataset := reader and reader(str(self.source), self.selection):
            data = imported(dataset, self.out)
        elif folder:
            data = Demonstrations(folder)
        else:
            return OwnImages(self.source), [*train_captioner, str(self.source)]
        train = _training_on(data, str(self.source) if reader else None, file)
        return StoredFrames(data, images, dataset or None), train or [*train_captioner, str(images)]

    def run(self) -> None:
        self.address.check()
        from ...data.labels import LabelFile
        from ..browser.label import label_app
        from ..browser.serving import serve
        from ..runtime import hosts
        from ..runtime.workspace import locked

        hosts.start()
        file = self.out / "captions.jsonl"
        with locked(self.out):
            subjects, train = self._subjects(file)
            app = label_app(subjects, LabelFile(file), self.address.host)
            say(f"Train on the captions with: innerspeech {shlex.join(train)}")
            serve(app, self.address.host, self.address.port)


def _is_run(folder: Path) -> bool:
    marks = ("stage.json", "steps/table.json")
    return any((folder / below / mark).exists() for below in ("", "demonstrations") for mark in marks)


def _reader_of(source: Path) -> "Callable[[str, Selection], Dataset] | None":
    """A folder of images may have a metadata.json too, so its content decides."""
    from ...data.lerobot.dataset import LerobotDataset
    from ...data.lerobot.meta import INFO
    from ...data.minari_import import MinariDataset

    if (source / INFO).is_file():
        return LerobotDataset
    files = (source / "metadata.json", source / "data/metadata.json")
    is_minari = any(file.is_file() and b'"total_episodes"' in file.read_bytes() for file in files)
    return MinariDataset if is_minari or (not source.exists() and re.search(r"-v\d+$", source.name)) else None


def _training_on(data: "Demonstrations", source: str | None, captions: Path) -> list[str]:
    """The command that imports the same frames again. It is empty if they are of no dataset."""
    from ...data.lerobot.dataset import NAME
    from ...legacy.imports import observed_in

    stage = data.folder / "stage.json"
    taken = read_current(stage, "settings")["settings"] if stage.exists() else {}
    if not (name := taken.get("dataset")):
        return []
    words = ["lerobot", "train", source or "FOLDER"] if name == NAME else ["minari", "train", source or name]
    words += ["--captions", str(captions)]
    words += [f"--image-key={taken['cameras'][0]}"] * (len(taken["cameras"]) == 1) + [f"--text-key={taken['text']}"]
    flags = {"--leave-out": observed_in(data)["left_out"], "--episodes": taken["episodes"]}
    flags["--height"] = [taken["height"]] if taken["height"] else []
    return words + [str(word) for flag, values in flags.items() if values for word in (flag, *values)]


@dataclass(frozen=True)
class Play:
    """Serve a page on which people do the tasks, or, with --agent, instruct a trained agent."""

    agent: str | None = None
    """An agent's folder, `pretrained`, or `pretrained-learner`, which you can teach new words."""
    object: str = "drum"
    """What the tasks are about. With --agent, it is always in the room."""
    out: Path = Path("runs/people")
    """The folder for people's scores and episodes, or for the agents that they teach. Earlier ones there are kept."""
    address: Unprefixed[Address] = Address()

    def run(self) -> None:
        self.address.check()
        from ..browser.instruct import instruct_app
        from ..browser.play import play_app
        from ..browser.serving import serve
        from ..browser.visits import saved_objects
        from ..datasets.worlds import world_of
        from ..runtime import hosts
        from ..runtime.workspace import locked
        from ..training.models import open_agent

        hosts.start()
        host, port = self.address.host, self.address.port
        if self.agent is not None:
            app = instruct_app(open_agent(self.agent), self.object, host, self.out, saved_objects(Path(self.agent)))
            return serve(app, host, port)
        app = play_app(world_of(64, 48), self.object, self.out, host)
        with locked(self.out):
            serve(app, host, port)
