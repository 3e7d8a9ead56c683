"""Commands that serve a page."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import tyro
from annotated_types import Interval

from ...data.errors import InputError, require
from ...data.selection import Selection
from ..config.schema import HOUSE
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
    """A run's folder, the folder of training on a dataset, a LeRobot dataset's folder, a local
    Minari dataset's id or folder, or a folder of images."""
    kind: str | None = None
    """In the house, highlight only this object, such as drum."""
    out: Path = Path("runs/labels")
    """The folder for captions.jsonl, and for the frames that were captioned. Earlier captions there are kept."""
    address: Unprefixed[Address] = Address()
    selection: Unprefixed[Selection] = Selection()

    def _subjects(self, file: Path) -> tuple["Subjects", list[str]]:
        """What to show, and the arguments of the command that trains on the captions in `file`."""
        from ...data.demonstrations import Demonstrations, find_demonstrations
        from ..adapting.imports import imported
        from ..browser.subjects import OwnImages, StoredFrames
        from ..house.stored import is_of_the_house
        from ..house.subjects import HouseFrames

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
    from ..config.stored import observed_of, record_of

    taken = record_of(data.folder)["settings"]
    if not (name := taken.get("dataset")):
        return []
    words = ["lerobot", "train", source or "FOLDER"] if name == NAME else ["minari", "train", source or name]
    words += ["--captions", str(captions)]
    words += [f"--image-key={taken['cameras'][0]}"] * (len(taken["cameras"]) == 1) + [f"--text-key={taken['text']}"]
    flags = {"--leave-out": observed_of(data).left_out, "--episodes": taken["episodes"]}
    flags["--height"] = [taken["height"]] if taken["height"] else []
    return words + [str(word) for flag, values in flags.items() if values for word in (flag, *values)]


@dataclass(frozen=True)
class Play:
    """Serve a page on which people do the tasks, or, with --agent, instruct a trained agent."""

    agent: str | None = None
    """An agent's folder, or the name of a shipped one. `pretrained-learner` and `pretrained-tabletop` come with new
    objects to teach."""
    env: str | None = None
    """With --agent: a Gymnasium id, or module:id to import what registers it. By default the agent's own world."""
    object: str = "drum"
    """In the house: what the tasks are about. With --agent, it is always in the room."""
    out: Path = Path("runs/people")
    """The folder for people's scores and episodes, or for the agents that they teach. Earlier ones there are kept."""
    address: Unprefixed[Address] = Address()

    def _app_of(self, agent: str) -> Any:
        from ...envs.stepping import gymnasium_environment
        from ..browser.watch import watch_app
        from ..datasets.domains import recognised, sandbox_of
        from ..house.instruct import instruct_app
        from ..house.visits import saved_objects
        from ..scoring.actor import Actor
        from ..scoring.views import check_view
        from ..words.opening import open_agent

        model, host = open_agent(agent), self.address.host
        if not self.env and (model.origin.environment or HOUSE) == HOUSE:
            return instruct_app(model, self.object, host, self.out, saved_objects(Path(agent)))
        if self.object != Play.object:
            raise InputError("--object is for the house's page. Leave it out, and name the object in your instruction.")

        def make_env() -> Any:
            if not self.env:
                return sandbox_of(model, Path(agent))
            check_view(env := recognised(gymnasium_environment(self.env), model)[0], Actor(model))
            return env

        return watch_app(model, make_env, host, self.out)

    def run(self) -> None:
        self.address.check()
        if self.env and self.agent is None:
            raise InputError("--env is for instructing an agent. Name one with --agent.")
        from ..browser.serving import serve
        from ..house.play import play_app
        from ..runtime import hosts
        from ..runtime.workspace import locked

        hosts.start()
        host, port = self.address.host, self.address.port
        if self.agent is not None:
            return serve(self._app_of(self.agent), host, port)
        app = play_app(self.object, self.out, host)
        with locked(self.out):
            serve(app, host, port)
