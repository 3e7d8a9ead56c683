"""The LeRobot policy `innerspeech`: `--policy.type=innerspeech --policy.agent=FOLDER`."""

from dataclasses import dataclass
from typing import Any

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.pretrained import PreTrainedPolicy
from lerobot.processor import DeviceProcessorStep, PolicyProcessorPipeline, RenameObservationsProcessorStep
from lerobot.processor.converters import policy_action_to_transition, transition_to_policy_action

from innerspeech.data.lerobot.features import action_names
from innerspeech.experiments import load_agent

NOT_TRAINED_HERE = "An innerspeech agent is trained by `innerspeech lerobot train`. LeRobot only runs it."


@PreTrainedConfig.register_subclass("innerspeech")
@dataclass
class InnerspeechConfig(PreTrainedConfig):
    agent: str = ""  # its folder
    task: str | None = None  # in place of the one that the robot or the environment gives
    push_to_hub: bool = False

    observation_delta_indices = action_delta_indices = reward_delta_indices = None

    def get_optimizer_preset(self) -> Any:
        raise NotImplementedError(NOT_TRAINED_HERE)

    def get_scheduler_preset(self) -> None:
        return None

    def validate_features(self) -> None:
        """The actor checks each observation against its own card."""


class InnerspeechPolicy(PreTrainedPolicy):
    config_class, name = InnerspeechConfig, "innerspeech"

    def __init__(self, config: InnerspeechConfig, dataset_meta: Any = None, **_: Any) -> None:
        super().__init__(config)
        if not config.agent:
            raise ValueError("Give the agent's folder with --policy.agent.")
        self.actor = load_agent(config.agent)
        # A robot pairs the numbers with its own names by their order, so another order would move the wrong joints.
        ours, theirs = (
            list(self.actor.model.action_names),
            dataset_meta and action_names(dataset_meta.features["action"]),
        )
        if ours and theirs and ours != theirs:
            raise ValueError(f"The agent gives the actions {ours}, and this robot takes {theirs}.")

    def reset(self) -> None:
        self.actor.reset()

    def select_action(self, batch: dict[str, Any], **_: Any) -> torch.Tensor:
        seen = {name: part.cpu().numpy() for name, part in batch.items() if isinstance(part, torch.Tensor)}
        lanes = len(next(part for name, part in seen.items() if name.startswith("observation.")))
        task = [self.config.task] * lanes if self.config.task else batch.get("task", "")
        return torch.from_numpy(self.actor.select_action(seen | {"task": task}))

    def predict_action_chunk(self, batch: dict[str, Any], **_: Any) -> torch.Tensor:
        raise NotImplementedError("The actor plans its own chunks while it plays. Call select_action at each step.")

    def forward(self, batch: dict[str, Any]) -> Any:
        raise NotImplementedError(NOT_TRAINED_HERE)

    def get_optim_params(self) -> dict:
        raise NotImplementedError(NOT_TRAINED_HERE)


def make_innerspeech_pre_post_processors(config: InnerspeechConfig, dataset_stats: Any = None) -> tuple[Any, Any]:
    """The agent scales its own inputs and outputs, so nothing is normalised."""
    before = PolicyProcessorPipeline([RenameObservationsProcessorStep(), DeviceProcessorStep("cpu")])
    after = PolicyProcessorPipeline(
        [], to_transition=policy_action_to_transition, to_output=transition_to_policy_action
    )
    return before, after
