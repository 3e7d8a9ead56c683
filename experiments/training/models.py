"""Trained models on disk: a JSON card that says how to build the network, and its weights as safetensors."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ...agents.config import PRETRAINED, RETIRED, ActingConfig, ImageModelConfig, Method, NetworkConfig, VisionConfig
from ...agents.networks.agent import Agent
from ...agents.networks.captioner import Captioner
from ...agents.networks.flow import Chunking
from ...agents.networks.parts import Vision
from ...agents.networks.places import Layout
from ...agents.update import Params
from ...data.chunks import Scaling
from ...data.errors import InputError, advise_deleting_if_damaged
from ...data.files import SETTINGS_FORMAT, well_formed, write_document
from ...data.observations import Observed
from ...data.phrasing import Phrasing
from ...data.table import Table
from ...data.vocabulary import MAX_TEXT_LENGTH, Vocabulary
from ...legacy.agent import RetiredAgent
from ...legacy.parts import RetiredCaptioner
from ...legacy.unfinished import has_checkpoint, is_unfinished, last_weights, read_unfinished
from ...legacy.vision import RetiredVision
from ...legacy.words import RetiredVocabulary
from ..config.checks import CODE, check_settings, own_code
from ..config.settings import from_json, to_json, validated
from ..config.stored import check_stored_code, read_settings
from .encoders import features_of, open_encoder
from .origin import Origin
from .policy import Policy
from .weights import params_sha256, read_weights, write_weights

WEIGHTS = "weights.safetensors"
TEACHING, UNFINISHED = "teaching.safetensors", "unfinished.json"
NOT_IN_CARD = ("params", "familiar", "lessons")


class Lesson(NamedTuple):
    """The photos from which a word is taught."""

    images: np.ndarray  # as the demonstrations hold frames
    boxes: np.ndarray  # [image, camera, 4]: left, top, right and bottom in such a frame, or NaN where none was given


@dataclass(frozen=True, eq=False)
class _Model:
    network: VisionConfig
    vocabulary: Vocabulary
    width: int
    height: int
    caption_length: int
    params: Params
    revision: str | None = field(default=None, kw_only=True)
    """Of its pretrained encoder, if it has one."""

    CARD: ClassVar[str]

    @classmethod
    def card_path(cls, folder: Path) -> Path:
        return folder / cls.CARD

    def trained(self, params: Params) -> Self:
        return replace(self, params=params)

    @property
    def weights(self) -> Params:
        """All that it needs to see pixels: its own parameters, and those of any pretrained encoder."""
        if not self.network.encoder:
            return self.params
        encoder = open_encoder(self.network.encoder, self.revision).weights
        return self.params | {"vision": {"network": self.params["vision"]["network"] | {PRETRAINED: encoder}}}

    def inputs(self, frames: Table) -> Table:
        """What training gives its network: the frames, or its encoder's features of them."""
        return features_of(self.network, self.revision, frames)

    @property
    def digest(self) -> str:
        return params_sha256(self.params)

    def check_trainable(self) -> None:
        if self.network.is_retired:
            raise InputError(
                "This would train a network of an earlier release, which is retired. What is stored still opens, as "
                "does an agent's unfinished training. To train, begin a new run in another folder."
            )

    def _code(self) -> dict[str, str]:
        return own_code({"network": self.network}).get(CODE, {})

    @classmethod
    def _card_fields(cls) -> list[str]:
        return [each.name for each in fields(cls) if each.name not in NOT_IN_CARD]

    def _card(self) -> dict[str, Any]:
        card = {name: getattr(self, name) for name in self._card_fields()}
        card |= {"vocabulary": self.vocabulary.words, CODE: self._code()}
        if isinstance(origin := card["origin"], Origin):
            card["origin"] = origin.to_json()
        return {"format": SETTINGS_FORMAT, **to_json(card)}

    def save(self, folder: Path) -> None:
        """The card goes last, so a folder that has one is whole."""
        write_weights(folder / WEIGHTS, self.params)
        write_document(self.card_path(folder), self._card() | {"params_sha256": self.digest})

    @classmethod
    def _parse(cls, card: dict[str, Any]) -> dict[str, Any]:
        is_retired = card["network"]["vision"].startswith(RETIRED)
        return card | {"vocabulary": (RetiredVocabulary if is_retired else Vocabulary)(tuple(card["vocabulary"]))}

    @classmethod
    def _of_card(cls, card: dict[str, Any], params: Params, path: Path) -> Self:
        with well_formed(path):
            card = cls._parse(card)
        folder = path if path.is_dir() else path.parent
        check_stored_code({"network": card["network"]}, folder, card["network"].predates_format_3)
        check_settings(card["network"], f"In {path}, network")
        model = cls(params=params, **{name: card[name] for name in cls._card_fields()})
        if edited := [name for name, now in model._code().items() if card[CODE].get(name, now) != now]:
            raise InputError(
                f"{folder} was trained before a change to the code of {' and '.join(edited)}. Put that back or train "
                f"again. If the edit cannot have changed the network, say so: `innerspeech vouch {folder}`."
            )
        return model

    @classmethod
    def _mendable(cls, folder: Path) -> AbstractContextManager:
        """Training stores the weights again from its last checkpoint, once the card is gone."""
        return advise_deleting_if_damaged(cls.card_path(folder)) if (folder / "checkpoints").exists() else nullcontext()

    @classmethod
    def read_card(cls, folder: Path) -> dict[str, Any]:
        path = cls.card_path(folder)
        if not path.is_file():
            below = sorted(str(card.parent) for card in folder.glob(f"*/{path.name}"))
            hint = f" Try {' or '.join(below)}." if below else ""
            raise InputError(f"{folder} holds no trained {path.stem}: it has no {path.name}.{hint}")
        with cls._mendable(folder):
            return read_settings(path, "params_sha256", CODE, *cls._card_fields())

    @classmethod
    def load(cls, folder: Path) -> Self:
        card = cls.read_card(folder)
        with cls._mendable(folder):
            params, _ = read_weights(folder / WEIGHTS)
            if params_sha256(params) != card["params_sha256"]:
                raise InputError(f"{folder / WEIGHTS} is not the file that {cls.CARD} describes.")
        return cls._of_card(card, params, cls.card_path(folder))


@dataclass(frozen=True, eq=False)
class TrainedCaptioner(_Model):
    CARD = "captioner.json"

    origin: dict[str, Any]
    """Notes on how it was trained."""
    method: Method
    image_model: ImageModelConfig

    @classmethod
    def _parse(cls, card: dict[str, Any]) -> dict[str, Any]:
        configs = {"network": VisionConfig, "image_model": ImageModelConfig}
        return super()._parse(card) | {name: from_json(kind, card[name], name) for name, kind in configs.items()}

    def read(self, texts: Sequence[str]) -> np.ndarray:
        """Tokens `[text, length]`, also of texts that are longer than its own captions."""
        return self.vocabulary.encode(texts, self.vocabulary.room_for(texts, self.caption_length))

    @property
    def module(self) -> Captioner:
        build = RetiredCaptioner if self.network.is_retired else Captioner
        return build(self.network, len(self.vocabulary), self.method, self.image_model)


@dataclass(frozen=True, eq=False)
class TrainedAgent(_Model):
    CARD = "agent.json"

    network: NetworkConfig
    origin: Origin
    movement: dict[str, tuple[int, int]]
    """Each numeric field of an action, with its lowest and highest value."""
    text_length: int
    speech_length: int
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    """For a continuous field: the lowest and highest value that the agent gives."""
    scalings: dict[str, Scaling] = field(default_factory=dict)
    """And how it is learned, which includes the number of the state that it is a target for."""
    added_kinds: Sequence[Any] = ()
    """Objects that it was taught, in their JSON form."""
    uncaptioned: Sequence[str] = ()
    """The words that its demonstrations use and its captions do not."""
    observed: Observed = field(default_factory=Observed)
    learned: Sequence[str] = ()
    """The words that it was taught after its training: the last of its vocabulary."""
    acting: ActingConfig = ActingConfig()
    """How it acts, unless it is told otherwise."""
    phrasing: Phrasing = Phrasing()
    """By which it knows an instruction that names nothing that it has learned."""
    held_back: Sequence[int] = ()
    """The episodes of its dataset that no learner saw."""
    grounded_speech: bool = False
    """Whether its answers must attend to where the instruction points, as only a retired network's can."""
    action_names: Sequence[str] = ()
    """What its dataset called each number of an action, such as a robot's joints, if it named them."""
    familiar: np.ndarray | None = None
    """A sample of the keys of its training frames' cells."""
    lessons: Mapping[str, Lesson] = field(default_factory=dict)
    """Of each taught word, so that further photos can add to them."""

    def save(self, folder: Path) -> None:
        if self.familiar is not None:
            lessons = {str(self.learned.index(word)): lesson._asdict() for word, lesson in self.lessons.items()}
            write_weights(folder / TEACHING, {"familiar": self.familiar, **lessons})
        super().save(folder)
        (folder / UNFINISHED).unlink(missing_ok=True)

    @classmethod
    def load(cls, folder: Path) -> Self:
        model = super().load(folder)
        if not (folder / TEACHING).exists():
            return model
        stored, _ = read_weights(folder / TEACHING)
        with well_formed(folder / TEACHING):
            lessons = {word: Lesson(**stored[str(index)]) for index, word in enumerate(model.learned)}
            return replace(model, familiar=stored["familiar"], lessons=lessons)

    def note_unfinished(self, folder: Path) -> None:
        """Stores the card that it will have, so that its checkpoints open as an agent before then."""
        write_document(folder / UNFINISHED, self._card())

    @classmethod
    def load_unfinished(cls, folder: Path) -> Self | None:
        """With the weights of its last checkpoint, if it has one."""
        if (folder / UNFINISHED).exists() and has_checkpoint(folder):
            card, (updates, params) = read_settings(folder / UNFINISHED, "origin"), last_weights(folder)
            return cls._of_card(card | {"origin": card["origin"] | {"stopped_at_update": updates}}, params, folder)
        return cls._of_card(*read_unfinished(folder), folder) if is_unfinished(folder) else None

    def with_word(self, word: str) -> Self:
        vocabulary = replace(self.vocabulary, words=(*self.vocabulary.words, word))
        return replace(self, vocabulary=vocabulary, learned=(*self.learned, word))

    def without_word(self, word: str) -> Self:
        words, learned = (tuple(w for w in each if w != word) for each in (self.vocabulary.words, self.learned))
        lessons = {name: lesson for name, lesson in self.lessons.items() if name != word}
        return replace(self, vocabulary=replace(self.vocabulary, words=words), learned=learned, lessons=lessons)

    @classmethod
    def _parse(cls, card: dict[str, Any]) -> dict[str, Any]:
        configs = {
            "network": NetworkConfig,
            "acting": ActingConfig,
            "observed": Observed,
            "phrasing": Phrasing,
        }
        parsed: dict[str, Any] = {name: from_json(kind, card[name], name) for name, kind in configs.items()}
        parsed["scalings"] = validated(dict[str, Scaling], card["scalings"], "scalings")
        return super()._parse(card) | parsed | {"origin": Origin.from_json(card["origin"])}

    @property
    def layout(self) -> Layout:
        """A cell that spans two cameras belongs to the one that has its middle."""
        side, cameras = self.network.cell_size, self.observed.cameras_of(self.width, self.height)
        seams = np.rint(np.cumsum([camera.scaled[0] for camera in cameras[:-1]]) / side)
        columns = np.diff([0, *seams, -(-self.width // side)]).astype(int)
        return Layout(-(-self.height // side), tuple(columns[columns > 0].tolist()))

    @property
    def _chunking(self) -> Chunking | None:
        names, scalings = self.observed.state_names, self.scalings.values()
        chunking = Chunking(
            fields=tuple(map(list(self.movement).index, self.scalings)),
            gains=tuple(tuple(each.gain * (name == each.relative_to) for name in names) for each in scalings),
            mean=tuple(each.mean for each in scalings),
            deviation=tuple(each.deviation for each in scalings),
            ranges=tuple(tuple(self.ranges[name]) for name in self.scalings),
        )
        return chunking if scalings else None

    @property
    def module(self) -> Agent:
        sizes = tuple(high - low + 1 for name, (low, high) in self.movement.items() if name not in self.scalings)
        uncaptioned = tuple(map(self.vocabulary.words.index, self.uncaptioned))
        words, spans = len(self.vocabulary) - len(self.learned), sum(self.observed.states.values(), ())
        if self.network.is_retired:
            bins = tuple((list(self.movement).index(name), *span) for name, span in self.ranges.items())
            parts, glance = (self.network, words, sizes, uncaptioned), len(self.params["glance"]["bias"])
            return RetiredAgent(
                *parts, state_spans=spans, bins=bins, grounded_speech=self.grounded_speech, glance_width=glance
            )
        return Agent(self.network, words, sizes, uncaptioned, self._chunking, spans, self.layout)

    def hear(self, texts: Sequence[str]) -> np.ndarray:
        """Tokens `[text, length]`. Our fusions take longer texts than they were trained on, and a user's may not."""
        is_own = ":" in self.network.fusion
        fits = is_own or self.vocabulary.room_for(texts) <= self.text_length
        return self.vocabulary.encode(texts, self.text_length if fits else MAX_TEXT_LENGTH)

    @property
    def vision_class(self) -> Any:
        """As the release that made it built vision networks."""
        return RetiredVision if self.network.predates_format_3 else Vision

    @property
    def policy(self) -> Policy:
        return Policy(self.module, self.layout, self.speech_length, self.caption_length, self.acting.temperature)
