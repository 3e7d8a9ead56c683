"""Trained models on disk: a JSON card that says how to build the network, and its weights as safetensors."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import MISSING, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from ...agents.config import ImageModelConfig, Method, NetworkConfig, RecognizerConfig
from ...agents.networks.agent import Agent
from ...agents.networks.captioner import Captioner
from ...agents.update import Params
from ...data.errors import InputError, damage_is_mended_by_deleting
from ...data.files import read_document, well_formed, write_document
from ...data.vocabulary import Vocabulary
from ..config.checks import check_settings
from ..config.settings import changed, to_json
from .origin import Origin
from .weights import params_sha256, read_weights, write_weights

WEIGHTS = "weights.safetensors"
SHIPPED = {name: Path(__file__).parents[1] / name for name in ("pretrained", "pretrained-babyai", "pretrained-learner")}
LEARNER_FORMAT = 2  # of the card of an agent with a recognizer, whose vocabulary may outgrow its network


@dataclass(frozen=True, eq=False)
class _Model:
    network: NetworkConfig
    vocabulary: Vocabulary
    width: int
    height: int
    caption_length: int
    params: Params

    @classmethod
    def card_path(cls, folder: Path) -> Path:
        return folder / f"{cls.__name__.removeprefix('Trained').lower()}.json"

    def trained(self, params: Params) -> Self:
        return replace(self, params=params)

    @property
    def digest(self) -> str:
        return params_sha256(self.params)

    def save(self, folder: Path) -> None:
        """The card goes last, so a folder that has one is whole."""
        write_weights(folder / WEIGHTS, self.params)
        card = {name: value for name, value in vars(self).items() if name != "params"}
        card |= {"vocabulary": self.vocabulary.words, "params_sha256": self.digest}
        if isinstance(origin := card["origin"], Origin):
            card["origin"] = origin.to_json()
        if card.get("recognizer"):
            card["format"] = LEARNER_FORMAT
        write_document(self.card_path(folder), to_json(card))

    @classmethod
    def _parse(cls, card: dict[str, Any]) -> dict[str, Any]:
        network = changed(NetworkConfig(), card["network"])
        return card | {"vocabulary": Vocabulary(tuple(card["vocabulary"])), "network": network}

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = cls.card_path(folder)
        if not path.is_file():
            below = sorted(str(card.parent) for card in folder.glob(f"*/{path.name}"))
            hint = f" Try {' or '.join(below)}." if below else ""
            raise InputError(f"{folder} holds no trained {path.stem}: it has no {path.name}.{hint}")
        required = [f.name for f in fields(cls) if f.default is f.default_factory is MISSING and f.name != "params"]
        # Training stores the weights again from its last checkpoint, once the card is gone.
        with damage_is_mended_by_deleting(path) if (folder / "checkpoints").exists() else nullcontext():
            card = read_document(path, "params_sha256", *required, newest=LEARNER_FORMAT)
            params, _ = read_weights(folder / WEIGHTS)
            if params_sha256(params) != card["params_sha256"]:
                raise InputError(f"{folder / WEIGHTS} is not the file that {path.name} describes.")
            with well_formed(path):
                card = cls._parse(card)
        check_settings(card["network"], f"In {path}, network.")
        return cls(**{f.name: card[f.name] for f in fields(cls) if f.name in card}, params=params)


@dataclass(frozen=True, eq=False)
class TrainedCaptioner(_Model):
    origin: dict[str, Any]
    """Notes on how it was trained."""
    method: Method
    image_model: ImageModelConfig

    @classmethod
    def _parse(cls, card: dict[str, Any]) -> dict[str, Any]:
        return super()._parse(card) | {"image_model": changed(ImageModelConfig(), card["image_model"])}

    @property
    def module(self) -> Captioner:
        return Captioner(self.network, len(self.vocabulary), self.method, self.image_model)


@dataclass(frozen=True, eq=False)
class TrainedAgent(_Model):
    origin: Origin
    movement: dict[str, tuple[int, int]]
    """Each numeric field of an action, with its lowest and highest value."""
    text_length: int
    speech_length: int
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    """For a continuous field: the values that its lowest and highest choice stand for."""
    added_kinds: Sequence[Any] = ()
    """Objects that it was taught, in their JSON form."""
    uncaptioned: Sequence[str] = ()
    """The words that its demonstrations use and its captions do not."""
    observation_keys: dict[str, list[str | int]] = field(default_factory=dict)
    """Where its dataset's observations hold the `image` and the `text`."""
    recognizer: RecognizerConfig | None = None
    """If it can learn a word from a few examples. Its `params` then have a `recognizer` and a `lexicon`."""
    learned: Sequence[str] = ()
    """The words that it has learned so: the last of its vocabulary."""

    @classmethod
    def _parse(cls, card: dict[str, Any]) -> dict[str, Any]:
        recognizer = card.get("recognizer") and changed(RecognizerConfig(), card["recognizer"])
        return super()._parse(card) | {"origin": Origin.from_json(card["origin"]), "recognizer": recognizer}

    @property
    def module(self) -> Agent:
        sizes = tuple(high - low + 1 for low, high in self.movement.values())
        uncaptioned = tuple(map(self.vocabulary.words.index, self.uncaptioned))
        return Agent(self.network, len(self.vocabulary) - len(self.learned), sizes, uncaptioned, self.recognizer)


def open_agent(agent: str | Path) -> TrainedAgent:
    """`agent` is an agent's folder, or the name of one that is shipped."""
    return TrainedAgent.load(SHIPPED[agent] if isinstance(agent, str) and agent in SHIPPED else Path(agent))
