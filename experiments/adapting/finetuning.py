"""Improves a cloned agent from reward, in background episodes that are played inside the compiled update."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ...agents.reward_objective import Tries, as_dual, discounted_returns, episode_loss, kl_weight_loss, log_kl_weight
from ...agents.update import Metrics, Objective, Params
from ...data.errors import InputError
from ...envs.house.background import reset_background
from ...envs.house.world import PRACTICE, World, episode_key
from ...envs.types import RUNNING, SUCCESS
from ...losses import VmpoDuals
from ..config.schema import FinetuneConfig, Runtime
from ..datasets.worlds import world_of_agent
from ..runtime import hosts
from ..runtime.sharding import check_batches
from ..runtime.workspace import Workspace, lacks, locked
from ..scoring.acting import AgentPolicy
from ..training.loop import Learner, Phase, train
from ..training.models import TrainedAgent
from .comparison import compare


def play(
    model: TrainedAgent, world: World, config: FinetuneConfig, params: Params, episodes: jax.Array, key: jax.Array
) -> Tries:
    """Tries each of the numbered `episodes` several times. None names an object that the agent had held out."""
    policy = AgentPolicy(model, world, explores=True)
    held_out = jnp.array([kind.name in model.origin.held_out for kind in world.kinds])
    states = jax.vmap(lambda n: reset_background(world, episode_key(PRACTICE, config.seed, n), held_out))(episodes)
    states = jax.tree.map(lambda field: jnp.repeat(field, config.tries, axis=0), states)
    lanes = len(states.time)

    def step(carry: tuple[Any, ...], _: None) -> tuple[tuple[Any, ...], Tries]:
        # Carrying the frame from the step before keeps XLA from fusing the renderer into the network.
        states, (observation, ids), memory, running = carry
        memory, action, record = policy(params, memory, observation, states, ids)
        states, outcome = jax.vmap(world.step)(states, action)
        tries = Tries(observation.image, **record, running=running, reward=1.0 * (outcome == SUCCESS))
        return (states, jax.vmap(world.observe)(states), memory, running & (outcome == RUNNING)), tries

    memory = jax.vmap(policy.start)(jax.random.split(key, lanes), states)
    start = states, jax.vmap(world.observe)(states), memory, jnp.ones(lanes, bool)
    length = config.step_limit + -config.step_limit % model.network.actions_per_observation
    return jax.tree.map(lambda field: field.swapaxes(0, 1), jax.lax.scan(step, start, length=length)[1])


def reward_learner(model: TrainedAgent, world: World, config: FinetuneConfig) -> Learner:
    """The carry is the player: a moving average of the weights."""

    def losses(params: Params, player: Params, episodes: jax.Array, key: jax.Array) -> tuple[Metrics, Params]:
        tries = play(model, world, config, player, episodes, key)
        returns = discounted_returns(tries, config.discount).reshape(-1, config.tries)
        temperature, kl_parameter = params["duals"]
        log_weight = log_kl_weight(kl_parameter, config.optimizer.learning_rate)
        duals = VmpoDuals(temperature, as_dual(log_weight))
        loss, kl = episode_loss(model.module, params["agent"], player, duals, tries, returns, config.kl_bound)
        loss += kl_weight_loss(kl_parameter, log_weight, kl, config.kl_bound)
        watched = {"reward": discounted_returns(tries, 1.0).mean(), "kl": kl, "kl_weight": jnp.exp(log_weight)}
        return {"vmpo": loss, **watched}, optax.incremental_update(params["agent"], player, 1 - config.sampler_decay)

    def episodes(step: int) -> np.ndarray:
        return (step * config.batch + np.arange(config.batch, dtype=np.int32))[hosts.my_share(config.batch)]

    weights = {"vmpo": 1.0, "reward": 0.0, "kl": 0.0, "kl_weight": 0.0}
    phase = Phase(config.optimizer.updates, Objective(losses, weights), episodes, falls=False)
    start = {"agent": model.params, "duals": np.array([-1.0, 0.0], np.float32)}, model.params
    return Learner(lambda key: start, [phase], config.optimizer, config.seed)


def finetune(model: TrainedAgent, config: FinetuneConfig, out: Path, runtime: Runtime) -> dict[str, Any]:
    """Leaves the new agent in `out/agent`, and returns the scores from before and after."""
    model.check_trainable()
    check_batches(config, jax.device_count())
    if model.recognizer:
        raise InputError(
            "A learner cannot be fine-tuned. Fine-tune its agent, and then run `innerspeech learner train`."
        )
    world, objects = world_of_agent(model), (*model.origin.held_out, *config.evaluation.known)
    for name in objects:
        world.kind_index(name)
    AgentPolicy(model, world)  # refuses an agent that was not trained in the house
    learner = reward_learner(model, world, config)
    settings = {name: value for name, value in vars(config).items() if name != "evaluation"}
    stage = Workspace(out).stage("agent", start=model.digest, **settings)
    with locked(out), stage.open() as folder:
        if lacks(TrainedAgent.card_path(folder)):
            params = train(learner, folder, runtime, "Learning from reward")["agent"]
            tuned = replace(model, params=params, origin=replace(model.origin, finetuned=True))
            hosts.on_leader(lambda: tuned.save(folder))
        return compare("finetune", world, model, TrainedAgent.load(folder), objects, config, out)
