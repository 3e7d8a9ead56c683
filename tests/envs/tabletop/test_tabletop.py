import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image

from innerspeech.envs import Request
from innerspeech.envs.tabletop.domain import Tabletop
from innerspeech.envs.tabletop.environment import TabletopEnvironment
from innerspeech.envs.tabletop.generator import draw_kinds
from innerspeech.envs.tabletop.kinds import KINDS, NAMES
from innerspeech.envs.tabletop.tasks import scripted_action
from innerspeech.experiments import preset
from innerspeech.experiments.reports.animation import BAR


def play(env, seed, choose):
    env.reset(seed=seed)
    while True:
        _, reward, terminated, truncated, info = env.step(choose(env))
        if terminated or truncated:
            return reward, info["outcome"]


def test_it_is_a_gymnasium_environment_that_its_seed_decides():
    check_env(gymnasium.make("innerspeech.envs.tabletop:Tabletop-v0").unwrapped, skip_render_check=True)


@pytest.mark.parametrize("task", Tabletop.tasks)
def test_the_script_does_each_task_with_nearly_every_kind(task):
    envs = [Tabletop().trial(task, name, 0) for name in NAMES]
    rewards = [play(env, seed, lambda env: scripted_action(env.scene, env.goal))[0] for seed, env in enumerate(envs)]
    assert np.mean(rewards) > 0.9


def test_another_object_ends_the_episode_and_open_fingers_lift_nothing():
    env = Tabletop().trial("pick_up", "apple", 0)
    assert play(env, 0, lambda env: scripted_action(env.scene, env.goal._replace(slot=1))) == (0, "wrong_object")
    assert play(env, 0, lambda env: scripted_action(env.scene, env.goal) * [1, 1, 1, 0]) == (0, "timeout")


def test_lifting_is_not_putting_in_the_bowl():
    env = Tabletop().trial("put_in_bowl", "apple", 0)
    assert play(env, 0, lambda env: scripted_action(env.scene, env.goal._replace(task="pick_up"))) == (0, "timeout")
    assert env.scene["held"][0] and env.scene["raised"][0] > 0.1


def test_colour_alone_does_not_answer():
    rng = np.random.default_rng(0)
    tables = [draw_kinds(rng) for _ in range(500)]
    assert {len(set(kinds)) for kinds in tables} == {4, 5}
    assert np.mean([Counter(KINDS[k].color for k in kinds)[KINDS[kinds[0]].color] > 1 for kinds in tables]) > 0.5


def test_demonstrations_show_held_out_objects_and_never_handle_them():
    domain, held_out = Tabletop(), NAMES[::2]
    episodes = list(domain.demonstrate(request := Request(held_out, 0, "training", 0.15, 40), range(8)))
    scenes = np.concatenate([episode.scenes for episode in episodes])
    assert any(domain.shows(word, scenes).any() for word in held_out)
    assert {word for word in NAMES for flags in domain.involves(word, scenes).values() if flags.any()} <= {*NAMES[1::2]}
    assert all(episode.rewards[-1] == 1 for episode in episodes)
    np.testing.assert_equal(next(domain.demonstrate(request, [5])).images, episodes[5].images)
    for scene, caption in zip(scenes, domain.describe(scenes, random.Random(0)), strict=True):
        named = [word for word in NAMES if domain.names(word, caption)]
        assert named and all(domain.shows(word, scene[None]) for word in named)


def test_the_preset_s_kinds_are_those_that_the_seed_draws():
    drawn, config = tuple(random.Random(0).sample(NAMES, 12)), preset("tabletop")
    assert (config.demonstrations.held_out, config.evaluation.known) == (drawn[:4], drawn[8:])


def test_the_shipped_agent_picks_up_a_held_out_kind(cli):
    row = cli("evaluate", "pretrained-tabletop", "--object", "mustard", "--episodes", 20, "--seed", 9, "--json")
    assert "mustard" in row["held_out"] and row["reward"] >= 0.75 > 0.5 > row["chance_reward"]


def test_an_animation_has_heat_maps_and_the_world_s_clock(cli, tmp_path):
    cli("demo", "pretrained-tabletop", "--episodes", 1, "--out", tmp_path / "demo.gif")
    with Image.open(tmp_path / "demo.gif") as film:
        assert film.info["duration"] == 200
        seen, heat = np.split(np.asarray(film.convert("L"), float)[BAR : BAR + film.width], 2)
    assert 0.3 < heat.mean() / seen.mean() < 0.6


def test_it_draws_alike_in_threads_and_in_an_asynchronous_vector_made_after_a_frame():
    def first(seed):
        return TabletopEnvironment().reset(seed=seed)[0]

    expected, wrist = [first(0), first(1)], "observation.images.wrist"
    with ThreadPoolExecutor(2) as threads:
        found = list(threads.map(first, [0, 1] * 3))
    np.testing.assert_array_equal([each[wrist] for each in found], [each[wrist] for each in expected * 3])
    vector = gymnasium.vector.AsyncVectorEnv([TabletopEnvironment] * 2)
    try:
        vector.reset_async(seed=0)
        seen, _ = vector.reset_wait(timeout=60)
    finally:
        vector.close(terminate=True)
    assert list(seen["task"]) == [each["task"] for each in expected]
    np.testing.assert_array_equal(seen[wrist], [each[wrist] for each in expected])


def test_without_a_way_to_draw_it_says_what_to_install(innerspeech):
    run = innerspeech("evaluate", "pretrained-tabletop", "--episodes", 1, MUJOCO_GL="disable")
    assert run.returncode == 2 and "libosmesa6" in run.stderr and "Traceback" not in run.stderr
