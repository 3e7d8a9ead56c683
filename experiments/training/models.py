"""Trained models on disk: a JSON card that says how to build the network, and its weights as safetensors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ...agents.config import ImageModelConfig, Method, NetworkConfig
from ...agents.networks.agent import Agent
from ...agents.networks.captioner import Captioner
from ...agents.update import Params
from ...data.errors import InputError
from ...data.files import read_document, write_document
from ...data.vocabulary import Vocabulary
from ..config.settings import changed, to_json
from .weights import params_sha256, read_weights, write_weights

WEIGHTS = "weights.safetensors"
PRETRAINED = Path(__file__).parents[1] / "pretrained"


@dataclass(frozen=True, eq=False)
class _Model:
    network: NetworkConfig
    vocabulary: Vocabulary
    width: int
    height: int
    caption_length: int
    origin: dict[str, Any]
    """How it was trained."""
    params: Params

    @classmethod
    def card_path(cls, folder: Path) -> Path:
        return folder / f"{cls.__name__.removeprefix('Trained').lower()}.json"

    def trained(self, params: Params) -> Self:
        return replace(self, params=params)

    def save(self, folder: Path) -> None:
        """The card goes last, so a folder that has one is whole."""
        write_weights(folder / WEIGHTS, self.params)
        card = to_json({**vars(self), "vocabulary": self.vocabulary.words, "params": None})
        del card["params"]
        write_document(self.card_path(folder), {**card, "params_sha256": params_sha256(self.params)})

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = cls.card_path(folder)
        if not path.is_file():
            below = sorted(str(card.parent) for card in folder.glob(f"*/{path.name}"))
            hint = f" Try {' or '.join(below)}." if below else ""
            raise InputError(f"{folder} holds no trained {path.stem}: it has no {path.name}.{hint}")
        fields = [name for name in cls.__dataclass_fields__ if name != "params"]
        card = read_document(path, "params_sha256", *fields)
        params, _ = read_weights(folder / WEIGHTS)
        if params_sha256(params) != card["params_sha256"]:
            raise InputError(f"{folder / WEIGHTS} is not the file that {path.name} describes.")
        card["vocabulary"] = Vocabulary(tuple(card["vocabulary"]))
        for name, default in (("network", NetworkConfig()), ("image_model", ImageModelConfig())):
            card[name] = changed(default, card.get(name, {}))
        return cls(**{name: card[name] for name in fields}, params=params)


@dataclass(frozen=True, eq=False)
class TrainedCaptioner(_Model):
    method: Method
    image_model: ImageModelConfig

    @property
    def module(self) -> Captioner:
        return Captioner(self.network, len(self.vocabulary), self.method, self.image_model)


@dataclass(frozen=True, eq=False)
class TrainedAgent(_Model):
    movement: dict[str, tuple[int, int]]
    """Each numeric field of an action, with its lowest and highest value."""
    text_length: int
    speech_length: int
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    """For a continuous field: the values that its lowest and highest choice stand for."""
    added_kinds: Sequence[Any] = ()
    """Objects that it was taught, in their JSON form."""

    @property
    def held_out(self) -> list[str]:
        return self.origin["held_out"].split(", ") if self.origin.get("held_out") else []

    @property
    def module(self) -> Agent:
        sizes = tuple(high - low + 1 for low, high in self.movement.values())
        return Agent(self.network, len(self.vocabulary), sizes)


def open_agent(agent: str | Path) -> TrainedAgent:
    """`agent` is a run's agent folder, or `pretrained`."""
    return TrainedAgent.load(PRETRAINED if agent == "pretrained" else Path(agent))
