"""The agent's losses: cloning, the frame-instruction contrastive loss, and the two on inner speech."""

from collections.abc import Callable
from functools import cache

import jax
import jax.numpy as jnp

from ..data.batches import AgentBatch
from ..data.vocabulary import END, PAD
from ..losses import cloning_loss, masked_mean, matching_loss, token_cross_entropy
from .augment import augment
from .config import AgentLossConfig
from .extra_losses import ExtraLosses, agent_params, by_frame, extra_values
from .networks.agent import ANSWERING, DESCRIBING, Agent, Memory, Percept
from .networks.fusion import Matches
from .update import Metrics, Objective, Params, cast

LIKENESS = 4.0  # the log of how much likelier a text with the same words is to be drawn
BAG_WIDTH = 256
# Negatives are chosen among this many texts, so that the cost is linear in the batch. No text is more than
# exp(LIKENESS) times as likely as another, so a random few hundred hold negatives nearly as hard as any number would.
CANDIDATES = 256


def with_negatives(
    key: jax.Array, tokens: jax.Array, lanes: int, count: int, hardness: float = LIKENESS
) -> tuple[jax.Array, jax.Array]:
    """Each frame, then `count` frames from other lanes of the global batch, and which of their texts are usable.

    Texts that share uncommon words with it are likelier to be drawn. Otherwise one word, such as a colour,
    would settle most matches and the rest would go unlearned.
    """
    frames = len(tokens)
    has_text = tokens[:, 0] > END
    # Folded, so that the cost does not grow with the vocabulary. A clash only makes a negative a little easier.
    bags = jnp.zeros((frames, BAG_WIDTH)).at[jnp.arange(frames)[:, None], tokens % BAG_WIDTH].set(1.0)
    bags *= jnp.log((frames + 1) / (bags.sum(axis=0) + 1))
    bags /= jnp.linalg.norm(bags, axis=1, keepdims=True) + 1e-6
    candidates = jnp.arange(frames)
    if frames > (most := max(CANDIDATES, 16 * count)):
        candidates = jnp.argsort(jax.random.uniform(jax.random.fold_in(key, 1), (frames,)) - has_text)[:most]
    likeness = bags @ bags[candidates].T  # [frame, candidate]
    lane = jnp.arange(frames) // (frames // lanes)
    allowed = has_text[candidates] & (lane[:, None] != lane[candidates])
    noise = jax.random.gumbel(key, likeness.shape)
    ranks, chosen = jax.lax.top_k(jnp.where(allowed, hardness * likeness + noise, -jnp.inf), min(count, frames))
    others = candidates[chosen]
    usable = jnp.isfinite(ranks) & (tokens[others] != tokens[:, None]).any(axis=-1)
    return jnp.column_stack([jnp.arange(frames), others]), jnp.column_stack([has_text, usable])


def _loss_of(matches: Matches, usable: jax.Array) -> jax.Array:
    loss = matching_loss(matches.scores, usable)
    if matches.cost is None:
        return loss
    # A cost counts only as far as the match is right, so that it does not get in the way of learning to match.
    is_right = jax.lax.stop_gradient(jax.nn.softmax(matches.scores.astype(jnp.float32))[:, 0]) ** 2
    return loss + masked_mean(is_right * matches.cost, usable[:, 0])


def agent_objective(agent: Agent, config: AgentLossConfig, extra: ExtraLosses | None = None) -> Objective:
    """The carry is the recurrent state of each lane."""
    extra = extra or {}
    weights = config.weights | {name: weight for name, (weight, _) in extra.items()}

    def losses(params: Params, memory: Memory, batch: AgentBatch, key: jax.Array) -> tuple[Metrics, Memory]:
        params, lanes = cast(params, agent.config.dtype), len(batch.first)
        instruction_key, caption_key, extra_key = jax.random.split(key, 3)
        bound = agent.bind({"params": agent_params(params)}, rngs={"dropout": jax.random.fold_in(extra_key, 0)})
        memory, percept = bound.perceive(memory, batch.image, batch.text, batch.first)
        steps = by_frame(batch)

        def saying(purpose: int, tokens: jax.Array) -> jax.Array:
            return token_cross_entropy(bound.speech_logits(percept, purpose, tokens), tokens, tokens != PAD)

        @cache
        def endings() -> Percept:
            image = augment(jax.random.fold_in(instruction_key, 2), steps.ending_image, flip=True)
            return bound.glimpse(image)

        def caption_matching() -> jax.Array:
            rows, usable = with_negatives(caption_key, steps.caption, lanes, config.negatives)
            return _loss_of(bound.match_captions(percept, steps.caption[rows], config.word_pairs), usable)

        def instruction_matching() -> jax.Array:
            if not config.endings:
                rows, usable = with_negatives(instruction_key, steps.text, lanes, config.negatives)
                return matching_loss(bound.match(percept, "instruction", steps.text[rows]), usable)
            # A hard negative would mostly ask for the same thing in other words.
            rows, usable = with_negatives(instruction_key, steps.ending_text, lanes, config.negatives, hardness=0)
            return _loss_of(bound.match_endings(endings(), steps.ending_text, rows), usable)

        def ending_speech() -> jax.Array:
            """Only what to say. When to speak depends on the steps before."""
            tokens = steps.ending_speech
            return token_cross_entropy(bound.speech_logits(endings(), ANSWERING, tokens), tokens, tokens > END)

        terms: dict[str, Callable[[], jax.Array]] = {
            "movement": lambda: cloning_loss(bound.movement_logits(percept), steps.movement, steps.movement_mask),
            "speech": lambda: saying(ANSWERING, steps.speech),
            "instruction_matching": instruction_matching,
            "caption": lambda: saying(DESCRIBING, steps.caption),
            "caption_matching": caption_matching,
            "ending_speech": ending_speech,
        }
        values = {name: term() for name, term in terms.items() if name in weights}
        values |= extra_values(extra, params, bound, percept, steps, extra_key)
        return values, memory

    return Objective(losses, weights)
