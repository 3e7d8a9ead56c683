"""What an experiment's updates would cost, worked out from shapes alone."""

import math
import random
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

from ..agents.optimizer import make_optimizer, schedule_of
from ..agents.update import update
from ..data.batches import AgentBatch, CaptionerBatch
from ..data.vocabulary import Vocabulary, token_length
from ..envs.house import narrator, wording
from ..envs.house.kinds import COLORS
from ..envs.house.phrases import ANSWERS
from ..envs.house.types import MOVEMENT_RANGES
from ..envs.house.world import World
from ..envs.house.worlds import world_of
from ..experiments.config.schema import Experiment, Runtime
from ..experiments.runtime import sharding
from ..experiments.training import captioner_training
from ..experiments.training.agent_training import agent_learner
from ..experiments.training.loop import Learner
from ..experiments.training.models import TrainedAgent
from ..experiments.training.origin import Origin


def _free_wordings(world: World, rng: random.Random) -> list[str]:
    kind, other, *_ = world.kinds
    subject = wording.Subject(kind, next(iter(COLORS)), False, [other], other, other, wording.LISTENERS[0])
    return [wording.demonstrated(rng, task.name, subject) for task in world.tasks for _ in range(500)]


def stand_in_learners(config: Experiment) -> dict[str, Learner]:
    """The experiment's learners, with batches of the right shapes that hold no real data and take no memory."""
    size = config.demonstrations.width, config.demonstrations.height
    world, rng = world_of(*size), random.Random(0)
    things = [narrator.Sighting(k, c, (0, 0, 0), rng.uniform(0, 3), 1, False) for k in world.kinds for c in COLORS]
    captions = [
        narrator.Narrator(world.kinds, varied=config.demonstrations.varied).describe(rng, rng.sample(things, i % 3))
        for i in range(5000)
    ]
    instructions = _free_wordings(world, rng) if config.demonstrations.varied else world.phrases
    caption_words = Vocabulary.from_texts(captions)
    vocabulary = caption_words.extended([*instructions, *ANSWERS])
    length, text_length = narrator.MAX_WORDS + 1, token_length(instructions)
    captioner = captioner_training.blank_captioner(config.captioner, size, caption_words, length, {})
    origin = Origin(config.preset, (), None, config.seed, "bc+cm", None)
    agent = TrainedAgent(config.agent.network, vocabulary, *size, length, None, origin, MOVEMENT_RANGES, text_length, 2)
    agent = replace(agent, uncaptioned=vocabulary.words[len(caption_words) :])

    def images(*shape: int) -> np.ndarray:
        return np.broadcast_to(
            np.random.default_rng(0).integers(256, size=(*size[::-1], 3), dtype=np.uint8),
            (*shape, *size[::-1], 3),
        )

    def tokens(texts: Any, *shape: int) -> np.ndarray:
        return np.resize(vocabulary.encode(texts, shape[-1]), shape)

    def captioner_batch(step: int, unpaired: int) -> CaptionerBatch:
        paired = config.captioner.batch
        more = images(unpaired) if unpaired else None
        return CaptionerBatch(images(paired), tokens(captions[:paired], paired, length), more)

    steps, actions = (config.agent.lanes, config.agent.unroll), config.agent.network.actions_per_observation
    agent_batch = AgentBatch(
        image=images(*steps),
        first=np.zeros(steps, bool),
        text=tokens(instructions, *steps, text_length),
        movement=np.zeros((*steps, actions, len(MOVEMENT_RANGES)), np.int32),
        movement_mask=np.ones((*steps, actions), bool),
        speech=tokens(["", "red"], *steps, 2),
        caption=tokens(captions, *steps, length),
    )
    if endings := config.agent.losses.endings:
        texts = tokens(instructions, config.agent.lanes, endings, text_length)
        agent_batch = agent_batch._replace(
            ending_image=images(config.agent.lanes, endings),
            ending_text=texts,
            ending_speech=tokens(["", "red"], config.agent.lanes, endings, 2),
        )
    if config.agent.caption_source != "inner-speech":
        shape = config.agent.lanes, config.agent.written_per_lane
        agent_batch = agent_batch._replace(
            written_image=images(*shape), written_caption=tokens(captions, *shape, length)
        )
    return {
        "captioner": captioner_training.captioner_learner(captioner, config.captioner, config.seed, captioner_batch),
        "agent": agent_learner(agent, config.agent, config.seed, lambda step: agent_batch),
    }


def product_flops(jaxpr: Any) -> int:
    """The FLOPs of matrix products and convolutions alone. XLA's own estimate counts a loop's body only once."""
    total = 0
    for equation in getattr(jaxpr, "jaxpr", jaxpr).eqns:
        settings, name = equation.params, equation.primitive.name
        if name == "dot_general":
            summed = math.prod(equation.invars[0].aval.shape[axis] for axis in settings["dimension_numbers"][0][0])
            total += 2 * summed * equation.outvars[0].aval.size
        elif name == "conv_general_dilated":
            kernel = equation.invars[1].aval
            summed = kernel.size // kernel.shape[settings["dimension_numbers"].rhs_spec[0]]
            total += 2 * summed * equation.outvars[0].aval.size // math.prod(settings["lhs_dilation"])
        inner = [value for value in settings.values() if hasattr(getattr(value, "jaxpr", value), "eqns")]
        total += (settings["length"] if name == "scan" else 1) * sum(map(product_flops, inner))
    return total


def update_flops(learner: Learner, phase: int = -1) -> int:
    """Of one update: forwards, backwards and the optimiser."""
    _, objective, batch, _ = learner.phases[phase]
    step = partial(update, objective, make_optimizer(schedule_of(learner.optimizer)))
    return product_flops(jax.make_jaxpr(step)(jax.eval_shape(learner.first_state), batch(0)))


def _bytes(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def _size(learner: Learner, runtime: Runtime, devices: int) -> dict[str, int]:
    state, (_, objective, batch, _) = jax.eval_shape(learner.first_state), learner.phases[-1]

    def kept_for_backward(params: Any, carry: Any, batch: Any) -> Any:
        return jax.vjp(lambda params: objective.losses(params, carry, batch, jax.random.key(0))[0], params)[1]

    def per_device(tree: Any) -> int:
        return sum(
            _bytes(leaf)
            // (devices if runtime.shard_parameters and sharding.split_axis(leaf.shape, devices) is not None else 1)
            for leaf in jax.tree.leaves(tree)
        )

    memory = {
        "state_bytes": per_device(state),
        "gradient_bytes": per_device(state.params),
        "activation_bytes": _bytes(jax.eval_shape(kept_for_backward, state.params, state.carry, batch(0))) // devices,
        # One dispatch's batches in use, and the next one's prefetched.
        "batch_bytes": 2 * runtime.updates_per_dispatch * _bytes(batch(0)) // devices,
    }
    return {
        "parameters": sum(leaf.size for leaf in jax.tree.leaves(state.params)),
        "flops_per_update": update_flops(learner),
        "updates": learner.optimizer.updates,
        **memory,
        "bytes_per_device": sum(memory.values()),
    }


def sizes(config: Experiment, runtime: Runtime, devices: int | None = None) -> dict[str, Any]:
    devices = devices or jax.device_count()
    sharding.check_batches(config, devices)
    return {
        "devices": devices,
        **{name: _size(each, runtime, devices) for name, each in stand_in_learners(config).items()},
    }


def describe_sizes(estimate: dict[str, Any]) -> str:
    lines = []
    for name in ("captioner", "agent"):
        size = estimate[name]
        parts = ", ".join(f"{key[:-6]} {value / 1e9:.2f}" for key, value in size.items() if key.endswith("_bytes"))
        lines += [
            f"{name}: {size['parameters']:,} parameters",
            f"  {size['flops_per_update'] / 1e9:,.1f} GFLOP an update, {size['updates']:,} updates",
            f"  about {size['bytes_per_device'] / 1e9:.2f} GB on each of {estimate['devices']} device(s): {parts}",
        ]
    return "\n".join(lines)
