import json

import jax
import numpy as np
import pytest

from innerspeech.envs import make
from innerspeech.envs.examiner import Trial
from innerspeech.envs.keys import EVALUATION, TRAINING, VALIDATION, episode_key
from innerspeech.envs.types import OUTCOMES
from innerspeech.experiments import load_agent
from innerspeech.experiments.cli import main
from innerspeech.experiments.datasets.collection import scenes_of
from innerspeech.experiments.scoring.intervals import wilson_interval
from innerspeech.experiments.scoring.playing import play
from innerspeech.experiments.words.opening import SHIPPED, open_agent


@pytest.mark.slow
def test_batched_evaluation_and_dm_env_agree_episode_by_episode(examiner):
    model, episodes, seed = open_agent("pretrained"), 15, 4
    trials = [Trial("lift", ("drum",)), Trial("ask_color", ("teddy bear",))]
    batched = play(examiner, model, trials, episodes, seed)
    for trial, expected in zip(trials, batched, strict=True):
        env, actor, played = make(trial.task, trial.objects[0], seed), load_agent("pretrained", seed), []
        for _ in range(episodes):
            timestep, steps = env.reset(), 0
            actor.reset()
            while not timestep.last():
                timestep, steps = env.step(actor.act(timestep)), steps + 1
            played.append((OUTCOMES[env.outcome], steps))
        assert played == [(each.ending.outcome, each.ending.steps) for each in expected]
        assert len(actor.inner_speech().split()) > 2


@pytest.mark.slow
def test_the_shipped_agent_is_small_and_lifts_the_drum(capsys):
    assert sum(path.stat().st_size for path in SHIPPED["pretrained"].iterdir()) < 5e6
    assert main(["evaluate", "pretrained", "--task", "lift", "--episodes", "100", "--seed", "9", "--json"]) == 0
    row = json.loads(capsys.readouterr().out)
    assert (row["condition"], row["held_out"], row["novel_captions"]) == ("bc+cm", "drum", 150)
    assert row["reward"] >= 0.6
    assert row["normalized"] == row["reward"] / row["demonstrator_reward"]
    assert sum(row["failures"].values()) == round(100 * (1 - row["reward"]))


def test_wilson_bounds_are_where_the_score_test_is_on_the_edge():
    for bound in wilson_interval(30, 40):
        assert abs(0.75 - bound) / np.sqrt(bound * (1 - bound) / 40) == pytest.approx(1.96, abs=0.005)
    assert wilson_interval(0, 100) == [0, pytest.approx(1.96**2 / (100 + 1.96**2), abs=1e-4)]


def test_no_seed_gives_two_streams_one_key():
    keys = jax.vmap(episode_key)(*np.indices((1 + max(TRAINING, VALIDATION, EVALUATION), 20, 50)).reshape(3, -1))
    assert len(np.unique(jax.random.key_data(keys), axis=0)) == 3 * 20 * 50


def test_a_run_trains_in_none_of_the_houses_that_it_is_scored_in(smoke):
    def stored(stage):
        return {
            size.tobytes()
            for rows in scenes_of(smoke / stage).shards()
            for size in rows["state"]["scene"]["house"]["size"]
        }

    def made(**split):
        env = make("lift", **split)
        return {env.reset() and np.asarray(env.state.scene.house.size).tobytes() for _ in range(20)}

    trained, scored = stored("demonstrations"), made()
    assert (len(trained), len(scored)) == (200, 20)
    assert trained.isdisjoint(scored | stored("test-frames"))
    assert scored == made(split="evaluation")
    assert scored.isdisjoint(made(split="training") | made(split="validation"))
