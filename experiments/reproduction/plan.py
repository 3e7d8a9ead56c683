"""An experiment as a list of steps with their rough costs, from which the time left is reckoned."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...agents.config import NetworkConfig
from ...data import frame_captions
from ...data.demonstrations import STEPS
from ...data.shards import MANIFEST
from ..training.models import TrainedAgent, TrainedCaptioner
from .pipeline import Pipeline

FRAMES_PER_EPISODE, FRAMES_PER_VARIED_EPISODE = 13, 22
COST_PER_SECOND = 1450  # on two CPU cores


class Step(NamedTuple):
    name: str
    result: Path  # exists once the costly part is done
    cost: float  # in frames of agent training
    work: Callable[[], object]


def _relative_cost(network: NetworkConfig) -> float:
    """Against the default network. A rough fit to the times of small ones."""
    default = NetworkConfig()
    return network.vision_width / default.vision_width * (2 + network.vision_blocks) / (2 + default.vision_blocks)


def steps_of(pipeline: Pipeline) -> list[Step]:
    config, stages = pipeline.config, pipeline.stages
    length = FRAMES_PER_VARIED_EPISODE if config.demonstrations.varied else FRAMES_PER_EPISODE
    frames = length * config.demonstrations.episodes
    episodes = len(pipeline.trials) * config.evaluation.episodes
    captions = stages["captions"].folder / frame_captions.FILE
    collected = stages["demonstrations"].folder / STEPS / MANIFEST
    steps = [
        Step("demonstrations", collected, 0.4 * frames, lambda: pipeline.demonstrations),
        Step("captions", captions, 0.1 * frames, lambda: pipeline.audit),
    ]
    if pipeline.needs_captioner:
        captioner = config.captioner
        unpaired = captioner.learns_from_samples * captioner.unpaired_share * captioner.unpaired_batch
        cost = captioner.optimizer.updates * (captioner.batch + 2.5 * unpaired)
        cost *= _relative_cost(captioner.network) * (2 if captioner.method == "generative" else 1)
        card = TrainedCaptioner.card_path(stages["captioner"].folder)
        steps.append(Step("captioner", card, cost, pipeline.captioner_quality))
    if any(condition.has_inner_speech for condition in pipeline.conditions):
        spoken = stages["inner_speech"].folder / MANIFEST
        steps.append(Step("inner speech", spoken, 0.4 * frames, lambda: pipeline.inner_speech))
    steps.append(Step("baselines", pipeline.baselines_path, 20 * episodes, pipeline.baselines))
    agent = config.agent
    training = (
        agent.optimizer.updates * agent.lanes * (agent.unroll + agent.losses.endings) * _relative_cost(agent.network)
    )
    for condition in pipeline.conditions:
        cost = training if condition.has_inner_speech else 0.75 * training
        card = TrainedAgent.card_path(pipeline.agent_stage(condition).folder)
        steps.append(Step(f"training {condition.name}", card, cost, partial(pipeline.agent, condition)))
        scores = pipeline.scores_path(condition)
        # An agent that does not know the held-out word searches until the time is up.
        cost = episodes * (60 if condition.holds_out and not condition.has_inner_speech else 20)
        steps.append(Step(f"evaluating {condition.name}", scores, cost, partial(pipeline.scores, condition)))
    return steps
