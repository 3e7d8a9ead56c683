"""The agent's losses: cloning, the frame-instruction contrastive loss, and the two on inner speech."""

from collections.abc import Callable
from functools import cache, partial

import jax
import jax.numpy as jnp

from ..data.batches import AgentBatch
from ..data.vocabulary import END, PAD
from ..losses import cloning_loss, contrastive_log_likelihood, masked_mean, token_cross_entropy
from .augment import augment
from .config import AgentLossConfig
from .extra_losses import ExtraLosses, agent_params, by_frame, extra_values
from .networks.agent import ANSWERING, DESCRIBING, Agent, Memory, Percept
from .networks.fusion import Matches, in_groups
from .update import Metrics, Objective, Params, cast

NEVER = -1e9  # a score
SURE_MATCH = 0.25  # the probability from which a match counts as right. Several texts may be true of one frame.


def group_size(frames: int, negatives: int) -> int:
    """The smallest that gives each frame so many negatives and leaves none over. The cost is linear in the batch."""
    return next((size for size in range(negatives + 1, frames) if frames % size == 0), frames)


def matching_value(matches: Matches, tokens: jax.Array, episodes: jax.Array, cost_weight: float) -> jax.Array:
    """The contrastive loss of each frame among its group's texts, and of each text among its group's frames.

    A text is no negative for a frame that has the same text, or that is of the same one of `episodes`.
    """
    size = matches.scores.shape[1]
    tokens, episodes = in_groups(tokens, size), in_groups(episodes, size)
    has_text = tokens[..., 0] > END
    differs = (tokens[:, :, None] != tokens[:, None]).any(axis=-1) & (episodes[:, :, None] != episodes[:, None])
    allowed = (differs & has_text[:, :, None] & has_text[:, None]) | jnp.eye(size, dtype=bool)
    scores = jnp.where(allowed, matches.scores.astype(jnp.float32), NEVER)
    log_p = (contrastive_log_likelihood(scores) + contrastive_log_likelihood(scores.swapaxes(1, 2))) / 2
    # A cost counts only as far as the match is right, so that it does not get in the way of learning to match.
    is_right = jax.lax.stop_gradient(jnp.minimum(jnp.exp(log_p) / SURE_MATCH, 1)) ** 2
    return masked_mean(cost_weight * is_right * matches.costs - log_p, has_text) + matches.loss


def agent_objective(agent: Agent, config: AgentLossConfig, extra: ExtraLosses | None = None) -> Objective:
    """The carry is the recurrent state of each lane."""
    extra = extra or {}
    weights = config.weights | {name: weight for name, (weight, _) in extra.items()}

    def losses(params: Params, memory: Memory, batch: AgentBatch, key: jax.Array) -> tuple[Metrics, Memory]:
        params, unroll = cast(params, agent.config.dtype), batch.first.shape[1]
        augment_key, dropout_key, extra_key = jax.random.split(key, 3)
        bound = agent.bind({"params": agent_params(params)}, rngs={"dropout": dropout_key})
        memory, percept = bound.perceive(memory, batch.image, batch.text, batch.first, state=batch.state)
        steps = by_frame(batch)

        def saying(purpose: int, tokens: jax.Array) -> jax.Array:
            return token_cross_entropy(bound.speech_logits(percept, purpose, tokens), tokens, tokens != PAD)

        @cache
        def final_frames() -> Percept:
            return bound.glimpse(augment(augment_key, steps.ending_image, flip=False))

        def matching(match: Callable[..., Matches], seen: Percept, tokens: jax.Array, per_episode: int) -> jax.Array:
            size = group_size(len(tokens), config.negatives or bound.fusion.negatives)
            matches = match(seen.grid, seen.grounding, tokens, size)
            return matching_value(matches, tokens, jnp.arange(len(tokens)) // per_episode, config.match_costs)

        def caption_matching() -> jax.Array:
            match = partial(bound.fusion.match_captions, word_pairs=config.word_pairs)
            return matching(match, percept, steps.caption, unroll)

        def instruction_matching() -> jax.Array:
            if config.endings:
                return matching(bound.fusion.match_instructions, final_frames(), steps.ending_text, 1)
            return matching(bound.fusion.match_instructions, percept, steps.text, unroll)

        def ending_speech() -> jax.Array:
            """Only what to say. When to speak depends on the steps before."""
            tokens = steps.ending_speech
            return token_cross_entropy(bound.speech_logits(final_frames(), ANSWERING, tokens), tokens, tokens > END)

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
