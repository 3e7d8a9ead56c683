"""Losses that a user adds to the agent's, with any parameters of their own."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..data.batches import AgentBatch
from ..data.errors import InputError
from .networks.agent import Agent, Percept
from .update import Metrics, Params, cast

AgentLoss = Callable[[Agent, Percept, AgentBatch, jax.Array], jax.Array]
"""A function or a Flax module, of the bound agent, its percepts, the batch by frame, and a key."""
ExtraLosses = Mapping[str, tuple[float, AgentLoss]]
"""By name, each with its weight."""

OWN = "extra_losses"  # where their parameters lie, beside the agent's
RESERVED = ("total", "gradient_norm", "step", "format", "validation", "initial")  # the other columns of a curve


class _Scope(nn.Module):
    """Inside this, a plain function may create layers."""

    loss: AgentLoss

    @nn.compact
    def __call__(self, *arguments: Any) -> jax.Array:
        return self.loss(*arguments)


def by_frame(batch: AgentBatch) -> AgentBatch:
    """Flattens lanes and time into one axis, as in a `Percept`."""
    return jax.tree.map(lambda field: field.reshape(-1, *field.shape[2:]), batch)


def agent_params(params: Params) -> Params:
    return {name: part for name, part in params.items() if name != OWN}


def _arguments(agent: Agent, params: Params, batch: AgentBatch) -> tuple[Agent, Percept, AgentBatch]:
    batch, bound = jax.tree.map(jnp.asarray, batch), agent.bind({"params": cast(params, agent.config.dtype)})
    memory = agent.blank_memory(len(batch.first))
    _, percept = bound.perceive(memory, batch.image, batch.text, batch.first, state=batch.state)
    return bound, percept, by_frame(batch)


def with_own_params(extra: ExtraLosses, agent: Agent, params: Params, batch: AgentBatch, key: jax.Array) -> Params:
    """Adds fresh parameters for the losses that have any."""
    own = {}
    for index, (name, (_, loss)) in enumerate(sorted(extra.items())):
        loss_key = jax.random.fold_in(key, index)
        value, variables = _Scope(loss).init_with_output(loss_key, *_arguments(agent, params, batch), key)
        if name in RESERVED:
            raise InputError(f"A loss cannot be named {name!r}, which metrics.jsonl uses. Choose another name.")
        if jnp.shape(value) or set(variables) - {"params"}:
            raise InputError(f"The loss {name!r} must return a scalar, and keep no state but its parameters.")
        if variables:
            own[name] = variables["params"]
    return params | ({OWN: own} if own else {})


def extra_values(
    extra: ExtraLosses, params: Params, bound: Agent, percept: Percept, steps: AgentBatch, key: jax.Array
) -> Metrics:
    def value(name: str, loss: AgentLoss) -> Any:
        own = params.get(OWN, {}).get(name, {})
        return _Scope(loss).apply({"params": own}, bound, percept, steps, key, rngs={"dropout": key})

    return {name: value(name, loss) for name, (_, loss) in extra.items()}


def program_fingerprints(extra: ExtraLosses, agent: Agent, params: Params, batch: AgentBatch) -> dict[str, str]:
    """Of what each loss computes, so that any edit shows, in a helper or a constant too. `params` may be shapes."""

    def fingerprint(name: str) -> str:
        def loss(params: Params, percept: Percept, steps: AgentBatch, key: jax.Array) -> Metrics:
            bound = agent.bind({"params": cast(agent_params(params), agent.config.dtype)})
            return extra_values({name: extra[name]}, params, bound, percept, steps, key)

        traced = jax.jit(loss).trace(params, *shapes, jax.random.key(0))
        return hashlib.sha256(traced.lower(lowering_platforms=("cpu",)).as_text().encode()).hexdigest()[:12]

    shapes = jax.eval_shape(lambda params: _arguments(agent, agent_params(params), batch)[1:], params)
    return {name: fingerprint(name) for name in extra}
