"""Opens any stored agent: a plain one, a learner, or one whose training has not ended."""

from pathlib import Path

from ..runtime.progress import say
from ..training.models import TrainedAgent
from .learner import Learner

SHIPPED = {
    name: Path(__file__).parents[1] / name
    for name in ("pretrained", "pretrained-babyai", "pretrained-learner", "pretrained-tabletop")
}


def open_agent(agent: str | Path) -> TrainedAgent:
    """`agent` is an agent's folder, or the name of one that is shipped. A user's folder of that name comes first."""
    folder = Path(agent)
    is_own = any(any(folder.glob(f"{below}{name}")) for below in ("", "*/") for name in ("agent.json", "stage.json"))
    folder = SHIPPED[agent] if isinstance(agent, str) and agent in SHIPPED and not is_own else folder
    if not (card := TrainedAgent.card_path(folder)).exists() and (model := TrainedAgent.load_unfinished(folder)):
        say(
            f"The training in {folder} has not ended. These are its weights at update {model.origin.stopped_at_update}."
        )
        return model
    is_learner = card.is_file() and TrainedAgent.read_card(folder).get("recognizer")
    return (Learner if is_learner else TrainedAgent).load(folder)
