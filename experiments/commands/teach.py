"""The command that teaches a trained agent new words."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro
from annotated_types import Interval

from ...data.errors import InputError
from ...data.files import FORMAT
from ...data.ranges import Seed
from ..house.learner.config import LESSON_SEED, USUAL_SHOTS
from ..runtime.progress import say
from .options import Flag, show


@dataclass(frozen=True)
class Teach:
    """Teach an agent new objects from a few photos of each, with no demonstration and no retraining."""

    agent: tyro.conf.Positional[str]
    """An agent's folder, or the name of a shipped one. It is not changed."""
    photos: tyro.conf.Positional[Path | None] = None
    """A folder with a subfolder for each word, which holds images or short videos as the agent sees them. For a
    learner it may be an object of the house, as a JSON file, of which the photos are then synthetic."""
    forget: tuple[str, ...] = ()
    """Taught words to drop first."""
    out: Path | None = None
    """It gets the new agent, and pictures. By default runs/teach-NAME, after the photos."""
    json: Flag = False
    """Print the findings as JSON."""
    shots: Annotated[int, Interval(ge=1, le=1000)] | None = None
    """For an object's file: the number of frames, each with a box round the object. By default 5."""
    seed: Seed = LESSON_SEED
    """For an object's file: of those frames."""
    preview: Flag = False
    """For an object's file: only draw preview.png."""

    def _from_object_file(self, file: Path, out: Path) -> None:
        from ..house.learner.showing import EXAMPLES, Showing
        from ..words.opening import open_agent

        showing = Showing(open_agent(self.agent), file, out)
        if self.preview:
            return show({"preview": (preview := str(showing.preview()))}, self.json, preview)
        shots, name = self.shots or USUAL_SHOTS, showing.kind.name
        folder = str(showing.teach(shots, self.seed))
        say(f"Score it with: innerspeech {shlex.join(['evaluate', folder, '--object', name])}")
        result = {"format": FORMAT, "agent": folder, "object": name, "shots": shots}
        show(result, self.json, f"Examples: {out / EXAMPLES}\nAgent: {folder}")

    def _from_photos(self, out: Path) -> None:
        from ..adapting.teaching import PAGE, in_words, read_photos, store, teach
        from ..words.opening import open_agent
        from ..words.teaching import forget

        model = open_agent(self.agent)
        for word in self.forget:
            model = forget(model, word)
        lessons = read_photos(model, self.photos) if self.photos else {}
        model, findings, page = teach(model, lessons)
        store(model, page, out)
        lines = [*map(in_words, findings), *[f"Pictures: {out / PAGE}"] * bool(findings), f"Agent: {out / 'agent'}"]
        show({"format": FORMAT, "agent": str(out / "agent"), "words": findings}, self.json, "\n".join(lines))

    def run(self) -> None:
        if not (self.photos or self.forget):
            raise InputError("Give a folder of photos, or words to --forget.")
        if self.photos and not self.photos.exists():
            raise InputError(f"{self.photos} does not exist.")
        from ..runtime import hosts

        hosts.start()
        out = self.out or Path(f"runs/teach-{self.photos.resolve().stem if self.photos else 'forget'}")
        if self.photos and self.photos.suffix.lower() == ".json" and not self.forget:
            return self._from_object_file(self.photos, out)
        if self.shots or self.preview or self.seed != LESSON_SEED:
            raise InputError("--shots, --seed and --preview are for an object's file. Leave them out.")
        self._from_photos(out)
