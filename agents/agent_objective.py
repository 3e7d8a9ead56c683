"""The agent's losses: cloning, the frame-instruction contrastive loss, and the two on inner speech."""

from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp

from ..data.batches import AgentBatch
from ..data.vocabulary import END, PAD
from ..losses import cloning_loss, matching_loss, token_cross_entropy
from .config import AgentLossConfig
from .networks.agent import ANSWERING, DESCRIBING, Agent, Memory, Percept
from .update import Metrics, Objective, Params, cast

AgentLoss = Callable[[Agent, Percept, AgentBatch, jax.Array], jax.Array]
"""A loss of the bound agent, its percepts and the batch, the last two with one axis of frames, and a key."""

LIKENESS = 4.0


def with_negatives(key: jax.Array, tokens: jax.Array, lanes: int, count: int) -> tuple[jax.Array, jax.Array]:
    """Each frame's text, then `count` texts from other lanes of the global batch, and which of them are usable.

    Texts that share uncommon words with it are likelier to be drawn. Otherwise one word, such as a colour,
    would settle most matches and the rest would go unlearned.
    """
    frames = len(tokens)
    has_text = tokens[:, 0] > END
    # Folded, so that the cost does not grow with the vocabulary. A clash only makes a negative a little easier.
    bags = jnp.zeros((frames, 256)).at[jnp.arange(frames)[:, None], tokens % 256].set(1.0)
    bags *= jnp.log((frames + 1) / (bags.sum(axis=0) + 1))
    bags /= jnp.linalg.norm(bags, axis=1, keepdims=True) + 1e-6
    likeness = bags @ bags.T
    lane = jnp.arange(frames) // (frames // lanes)
    allowed = has_text & (lane[:, None] != lane)
    noise = jax.random.gumbel(key, likeness.shape)
    ranks, others = jax.lax.top_k(jnp.where(allowed, LIKENESS * likeness + noise, -jnp.inf), min(count, frames))
    usable = jnp.isfinite(ranks) & (tokens[others] != tokens[:, None]).any(axis=-1)
    return jnp.concatenate([tokens[:, None], tokens[others]], axis=1), jnp.column_stack([has_text, usable])


def agent_objective(
    agent: Agent, config: AgentLossConfig, extra: Mapping[str, tuple[float, AgentLoss]] | None = None
) -> Objective:
    """`extra` adds losses by name, each with its weight. The carry is the recurrent state of each lane."""
    extra = extra or {}
    names = ("movement", "speech", "instruction_matching", "caption", "caption_matching")
    weights = {name: getattr(config, name) for name in names if getattr(config, name)}
    weights |= {name: weight for name, (weight, _) in extra.items()}

    def losses(params: Params, memory: Memory, batch: AgentBatch, key: jax.Array) -> tuple[Metrics, Memory]:
        bound = agent.bind({"params": cast(params, agent.config.dtype)})
        lanes = len(batch.first)
        memory, percept = bound.perceive(memory, batch.image, batch.text, batch.first)
        steps = AgentBatch(*(field.reshape(-1, *field.shape[2:]) for field in batch))
        instruction_key, caption_key, extra_key = jax.random.split(key, 3)

        def saying(purpose: int, tokens: jax.Array) -> jax.Array:
            return token_cross_entropy(bound.speech_logits(percept, purpose, tokens), tokens, tokens != PAD)

        def matching(matcher: str, tokens: jax.Array, key: jax.Array) -> jax.Array:
            candidates, usable = with_negatives(key, tokens, lanes, config.negatives)
            return matching_loss(bound.match(percept, matcher, candidates), usable)

        terms: dict[str, Callable[[], jax.Array]] = {
            "movement": lambda: cloning_loss(bound.movement_logits(percept), steps.movement, steps.movement_mask),
            "speech": lambda: saying(ANSWERING, steps.speech),
            "instruction_matching": lambda: matching("instruction", steps.text, instruction_key),
            "caption": lambda: saying(DESCRIBING, steps.caption),
            "caption_matching": lambda: matching("caption", steps.caption, caption_key),
        }
        values = {name: term() for name, term in terms.items() if name in weights}
        values |= {name: loss(bound, percept, steps, extra_key) for name, (_, loss) in extra.items()}
        return values, memory

    return Objective(losses, weights)
