"""What a run's folder holds about its words: captions, inner speech, frames, and what is really in them."""

import random
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ...data import frame_captions
from ...data.demonstrations import Demonstrations, has_demonstrations
from ...data.errors import InputError
from ...data.phrases import is_named
from ...data.table import Table, is_sealed
from ..config.schema import DemonstrationConfig
from ..config.settings import from_json
from ..config.stored import read_settings, record_of
from ..datasets.collection import collect, scenes_of
from ..datasets.domains import examiner_of_agent
from ..datasets.narration import captions_of
from ..training.inner_speech import words_of
from ..training.models import TrainedAgent
from ..training.replay import object_words

# The agent with most to explain comes first.
AGENTS = ("agent-bc+cm", "agent-bc+c", "agent-bc+m", "agent", "agent-bc")
FRAMES, CAPTIONED_FRAMES = 2000, 200  # at random, and for each word of a dataset
NARRATIONS = 24  # of a frame, where only the narrator can tell what is in it
KNOWN_WORDS = 6  # of a dataset
NEW_EPISODES = 100  # of a world, if the run has none that no learner saw


class Sample:
    """Some frames of demonstrations, and what is known to be in each."""

    def __init__(self, evidence: "Evidence", data: Demonstrations, among: np.ndarray) -> None:
        self._evidence, self._data, self.in_view = evidence, data, cache(self._in_view)
        rows, allowed = random.Random(0).sample(among.tolist(), min(FRAMES, len(among))), set(among.tolist())
        # A dataset's captions are all that tells where a word is, so their frames come too.
        for word in () if evidence.domain else evidence.words:
            own = [c.frame for c in evidence.captions or () if c.frame in allowed and evidence.names(word, c.text)]
            rows += own[:CAPTIONED_FRAMES]
        self.rows = np.array(list(dict.fromkeys(rows)))

    @cached_property
    def images(self) -> np.ndarray:
        return self._data.frames.take(self.rows)

    @cached_property
    def said(self) -> list[list[str]]:
        """The inner speech of each frame."""
        if not (speech := self._evidence.speech):
            return [[] for _ in self.rows]
        decode = words_of(speech)[0].decode
        return [list(filter(None, map(decode, samples))) for samples in speech.take(self.rows)]

    @cached_property
    def _scenes(self) -> np.ndarray:
        return scenes_of(self._data.folder).take(self.rows)

    @cached_property
    def _descriptions(self) -> list[set[str]]:
        """Of each frame: many by the narrator, or else the dataset's captions."""
        domain, captions = self._evidence.domain, self._evidence.captions
        if domain:
            texts = captions_of(domain, np.repeat(self._scenes, NARRATIONS, axis=0), random.Random(0))
            return [set(texts[start : start + NARRATIONS]) for start in range(0, len(texts), NARRATIONS)]
        by_frame: dict[int, set[str]] = {row: set() for row in self.rows.tolist()}
        for caption in captions or ():
            by_frame.get(caption.frame, set()).add(caption.text)
        return list(by_frame.values()) if captions is not None else list(map(set, self.said))

    def _in_view(self, word: str) -> np.ndarray:
        """For each frame. In a dataset, a frame that is not marked may show the word all the same."""
        domain, names = self._evidence.domain, self._evidence.names
        if domain and (shown := domain.shows(word, self._scenes)) is not None:
            return np.asarray(shown, bool)
        return np.array([any(names(word, text) for text in texts) for texts in self._descriptions])


class Evidence(ExitStack):
    """Captions and inner speech are judged by what the agent learned from, and the agent by what it never saw."""

    def __init__(self, run: Path, words: Sequence[str] = ()) -> None:
        super().__init__()
        folder = next((run / name for name in AGENTS if TrainedAgent.card_path(run / name).exists()), None)
        if folder is None or not has_demonstrations(run / "demonstrations"):
            raise InputError(
                f"{run} has no agent beside its demonstrations. Give the --out of `reproduce` or of a `train`."
            )
        self.run, self.folder, self.model = run, folder, TrainedAgent.load(folder)
        self.data, self.held_out = Demonstrations(run / "demonstrations"), self.model.origin.held_out
        self.examiner = examiner_of_agent(self.model, folder) if self.model.origin.environment else None
        self.domain = self.examiner.domain if self.examiner else None
        has_captions = (run / "captions" / frame_captions.FILE).exists()
        self.captions = frame_captions.read_frame_captions(run / "captions") if has_captions else None
        self._check_stages()
        self.names = cache(self.domain.names if self.domain else is_named)
        self.known = self._known_words()
        self.words = list(dict.fromkeys(words or (*self.held_out, *self.known[:KNOWN_WORDS])))
        if self.examiner:
            for word in self.words:
                self.examiner.check_word(word)

    def _check_stages(self) -> None:
        """An import of a later release may note more of the same steps, so a retired agent goes by the frames."""
        inputs, parts = record_of(self.folder)["inputs"], 1 if self.model.network.is_retired else 2
        digests = (digest.split("-")[:parts] for digest in (inputs.get("demonstrations"), self.data.digest()) if digest)
        captions = self.captions or ()
        sums = frame_captions.checksums(self.data.frames, [caption.frame for caption in captions])
        strangers = {
            "demonstrations": len(set(map(tuple, digests))) > 1,
            "captions": sums != [caption.checksum for caption in captions],
            "inner speech": self.speech and inputs.get("inner speech") not in (None, self.speech.digest()),
        }
        for name in filter(strangers.get, strangers):
            raise InputError(
                f"{self.folder} was not trained on the {name} that {self.run} now holds. Put those back, or train "
                "again in another folder."
            )

    def _known_words(self) -> list[str]:
        if self.domain:
            path = next(filter(Path.exists, (self.run / "config.json", self.run / "results.json")), None)
            return read_settings(path, "config")["config"]["evaluation"]["known"] if path else []
        return object_words(self.model, self.data)

    @cached_property
    def speech(self) -> Table | None:
        """The inner speech that this agent learned from."""
        folders = (self.folder / "inner-speech", self.run / "inner-speech") if self.model.origin.captioner else ()
        return next(map(Table, filter(is_sealed, folders)), None)

    @cached_property
    def trained(self) -> Sample:
        return Sample(self, self.data, self.data.rows_without(self.model.held_back))

    def _new_episodes(self) -> Demonstrations:
        assert self.domain
        if has_demonstrations(self.run / "test-frames"):
            return Demonstrations(self.run / "test-frames")
        settings = record_of(self.data.folder)["settings"]
        config = from_json(DemonstrationConfig, settings["demonstrations"])
        folder = Path(self.enter_context(TemporaryDirectory()))
        config = replace(config, episodes=min(NEW_EPISODES, config.episodes))
        collect(self.domain, config, settings["seed"], folder, split="validation")
        return Demonstrations(folder)

    @cached_property
    def unseen(self) -> Sample | None:
        """Frames that no learner saw, if there are any."""
        if self.domain:
            return Sample(self, data := self._new_episodes(), np.arange(len(data)))
        rows = np.setdiff1d(np.arange(len(self.data)), self.data.rows_without(self.model.held_back))
        return Sample(self, self.data, rows) if len(rows) else None

    def shown_in(self, word: str, rows: Sequence[int]) -> np.ndarray | None:
        """For any frames, if the world can tell."""
        return self.domain.shows(word, scenes_of(self.data.folder).take(rows)) if self.domain and rows else None
