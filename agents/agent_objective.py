"""The agent's losses: cloning, the frame-instruction contrastive loss, and those on captions."""

from collections.abc import Callable
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np

from ..data.batches import AgentBatch
from ..data.vocabulary import END, PAD
from ..losses import (
    cloning_loss,
    flow_interpolant,
    flow_matching_loss,
    match_penalty,
    mention_loss,
    symmetric_matching_loss,
    token_cross_entropy,
)
from .augment import augment
from .config import AgentLossConfig
from .extra_losses import ExtraLosses, agent_params, by_frame, extra_values
from .networks.agent import ANSWERING, DESCRIBING, Agent, Percept
from .networks.fusion import Matches, in_groups
from .networks.language import mentions
from .networks.lstm import Memory
from .update import Metrics, Objective, Params, cast

FLOW_DRAWS = 4  # of noise and time, for each frame
FLOW_WEIGHT = 2  # beside the cross-entropy of discrete fields
MOST_NOISE = 4  # on a joint, in deviations of its target's offset. More would swamp the loss of the other fields.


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
    mask = (differs | jnp.eye(size, dtype=bool)) & has_text[:, :, None] & has_text[:, None]
    penalty = match_penalty(matches.costs, matches.scores, mask)
    return symmetric_matching_loss(matches.scores, mask) + cost_weight * penalty + matches.loss


def disturbed(agent: Agent, key: jax.Array, batch: AgentBatch, noise: float) -> AgentBatch:
    """Moves the joints a little off their demonstrated path. Their targets stay, so the agent learns to steer back."""
    if not (agent.chunking and np.any(agent.chunking.gains)):
        return batch
    gains, least = np.abs(agent.chunking.gains), np.min(agent.chunking.deviation, axis=1, keepdims=True)
    most = np.divide(MOST_NOISE * least, gains, out=np.full(gains.shape, np.inf), where=gains > 0).min(axis=0)
    scale = np.minimum(noise * np.ptp(agent.state_spans, axis=1), most) * gains.any(axis=0)
    return batch._replace(state=batch.state + scale.astype(np.float32) * jax.random.normal(key, batch.state.shape))


def movement_value(bound: Agent, percept: Percept, steps: AgentBatch, key: jax.Array) -> jax.Array:
    """Cloning, by a softmax for the discrete fields and by flow matching for the continuous ones."""
    value, played = jnp.float32(0), bound.config.actions_per_observation
    if bound.discrete:
        choices = steps.movement[:, :played, bound.discrete].astype(jnp.int32)
        value += cloning_loss(bound.movement_logits(percept), choices, steps.movement_mask[:, :played])
    if bound.chunking:
        target = bound.chunking.encode(steps.movement[..., bound.continuous], steps.state)[:, None]
        time_key, noise_key = jax.random.split(key)
        time = jax.random.uniform(time_key, (len(target), FLOW_DRAWS))
        noisy = flow_interpolant(jax.random.normal(noise_key, (*time.shape, target.shape[-1])), target, time)
        value += FLOW_WEIGHT * flow_matching_loss(bound.denoiser(percept.thought, noisy, time), target, time)
    return value


def agent_objective(agent: Agent, config: AgentLossConfig, extra: ExtraLosses | None = None) -> Objective:
    """The carry is the recurrent state of each lane."""
    extra = extra or {}
    weights = config.weights | {name: weight for name, (weight, _) in extra.items()}
    # Where captions teach what a word fits, cloning does not, so a known word points just as a held-out one does.
    fixed_fit = bool(config.caption or config.caption_matching)

    def losses(params: Params, memory: Memory, batch: AgentBatch, key: jax.Array) -> tuple[Metrics, Memory]:
        params, unroll = cast(params, agent.config.dtype), batch.first.shape[1]
        ending_key, written_key, flow_key, dropout_key, extra_key, state_key = jax.random.split(key, 6)
        batch = disturbed(agent, state_key, batch, config.state_noise)
        bound = agent.bind({"params": agent_params(params)}, rngs={"dropout": dropout_key})
        memory, percept = bound.perceive(memory, batch.image, batch.text, batch.first, None, batch.state, fixed_fit)
        steps = by_frame(batch)

        def saying(seen: Percept, purpose: int, tokens: jax.Array) -> jax.Array:
            return token_cross_entropy(bound.speech_logits(seen, purpose, tokens), tokens, tokens != PAD)

        @cache
        def final_frames() -> Percept:
            """Each is seen as if its episode began there."""
            image, text = augment(ending_key, steps.ending_image, flip=False)[:, None], steps.ending_text[:, None]
            blank, first = agent.blank_memory(len(text)), jnp.ones((len(text), 1), bool)
            return bound.perceive(blank, image, text, first, None, steps.ending_state, fixed_fit)[1]

        def size_for(tokens: jax.Array) -> int:
            return group_size(len(tokens), config.negatives or bound.fusion.negatives)

        def instruction_matching() -> jax.Array:
            seen, tokens = (final_frames(), steps.ending_text) if config.endings else (percept, steps.text)
            matches = bound.fusion.match_instructions(seen.grid, seen.grounding, tokens, size_for(tokens))
            episodes = jnp.arange(len(tokens)) // (1 if config.endings else unroll)
            return matching_value(matches, tokens, episodes, config.match_costs)

        def ending_speech() -> jax.Array:
            """Only what to say. When to speak depends on the steps before."""
            tokens = steps.ending_speech
            return token_cross_entropy(bound.speech_logits(final_frames(), ANSWERING, tokens), tokens, tokens > END)

        def caption_losses(seen: Percept, tokens: jax.Array, per_episode: int) -> Metrics:
            found = {"caption": saying(seen, DESCRIBING, tokens)} if config.caption else {}
            if config.caption_matching:
                fusion, episodes = bound.fusion, jnp.arange(len(tokens)) // per_episode
                matches = fusion.match_captions(seen.grid, seen.grounding, tokens, size_for(tokens), config.word_pairs)
                found["caption_matching"] = matching_value(matches, tokens, episodes, config.match_costs)
                found["mention"] = mention_loss(*mentions(seen.grounding, tokens, matches.threshold))
            return found

        terms: dict[str, Callable[[], jax.Array]] = {
            "movement": lambda: movement_value(bound, percept, steps, flow_key),
            "speech": lambda: saying(percept, ANSWERING, steps.speech),
            "instruction_matching": instruction_matching,
            "ending_speech": ending_speech,
        }
        values = {name: term() for name, term in terms.items() if name in weights}
        has_inner_speech = steps.caption is not None and steps.caption.shape[-1] > 1
        sources = [caption_losses(percept, steps.caption, unroll)] if has_inner_speech else []
        if steps.written_caption is not None:
            written = bound.glimpse(augment(written_key, steps.written_image, flip=False))
            sources.append(caption_losses(written, steps.written_caption, 1))
        means = jax.tree.map(lambda *each: sum(each) / len(each), *sources) if sources else {}
        values |= {name: mean for name, mean in means.items() if name in weights}
        values |= extra_values(extra, params, bound, percept, steps, extra_key)
        return values, memory

    return Objective(losses, weights)
