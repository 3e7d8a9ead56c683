"""A Franka Panda in PyBullet lifts a named object from a wooden table, under a light that changes between episodes.

The demonstrations are as plain as a robot's user would record: absolute joint targets, straight to the object, with
no recoveries. The script reads the true state, and its captions are synthetic. It needs `pip install pybullet`.

    python -m examples.optional.panda panda-dataset     # 250 episodes and about 1,500 captions, in LeRobot's format
    innerspeech lerobot train panda-dataset --captions panda-dataset/captions.jsonl --held-out duck mug --out runs/panda
    innerspeech evaluate runs/panda/agent --env examples.optional.panda:Panda-v0 --object duck --episodes 50
"""

import random
import string
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pybullet
import pybullet_data
from gymnasium import spaces
from pybullet_utils.bullet_client import BulletClient

from innerspeech.envs import Demonstration, Domain, Request
from innerspeech.experiments import Experiment
from innerspeech.experiments.config.settings import changed
from innerspeech.experiments.datasets.lerobot_export import export_lerobot
from innerspeech.experiments.reproduction.pipeline import Pipeline
from innerspeech.experiments.runtime.workspace import Workspace

ASSETS = Path(pybullet_data.getDataPath())
# Each object's file, its longest side in metres, and the roll and pitch that stand it up.
OBJECTS = {
    "duck": ("duck_vhacd.urdf", 0.065, np.pi / 2, 0),
    "mug": ("objects/mug.urdf", 0.07, 0, 0),
    "teddy": ("teddy_vhacd.urdf", 0.075, 0, 0),
    "ball": ("soccerball.urdf", 0.05, 0, 0),
    "lego": ("lego/lego.urdf", 0.05, np.pi / 2, 0),
    "cube": ("cube_small.urdf", 0.045, 0, 0),
    "domino": ("domino/domino.urdf", 0.07, 0, np.pi / 2),
    "jenga": ("jenga/jenga.urdf", 0.09, 0, 0),
}
WORDS, HELD_OUT, ON_TABLE = list(OBJECTS), ("duck", "mug"), 4
FRONT, WRIST, STATE = "observation.images.front", "observation.images.wrist", "observation.state"
SIDE, TICKS_PER_SECOND, SECONDS, LIFTED = 96, 120, 10, 0.06
ARM, FINGERS, FINGERTIPS, OPEN = list(range(7)), [9, 10], 11, 0.04
REST = np.array([0, -0.35, 0, -2.25, 0, 1.9, np.pi / 4])
VISIBLE_PIXELS = 20


def _load_arm(physics: BulletClient) -> int:
    """It is drawn with its collision meshes, since the software renderer is slow on the fine ones."""
    text = (ASSETS / "franka_panda/panda.urdf").read_text().replace("meshes/visual", "meshes/collision")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "panda.urdf")).write_text(text.replace("package://", f"{ASSETS}/franka_panda/"))
        arm = physics.loadURDF(str(path), useFixedBase=True)
    for finger in FINGERS:
        physics.changeDynamics(arm, finger, lateralFriction=2, spinningFriction=0.02)
    together = physics.createConstraint(arm, 9, arm, 10, physics.JOINT_GEAR, [1, 0, 0], [0] * 3, [0] * 3)
    physics.changeConstraint(together, gearRatio=-1, erp=0.1, maxForce=50)
    return arm


def _load_object(physics: BulletClient, file: str, size: float) -> int:
    trial = physics.loadURDF(str(ASSETS / file))
    longest = np.ptp(physics.getAABB(trial), axis=0).max()
    physics.removeBody(trial)
    body = physics.loadURDF(str(ASSETS / file), globalScaling=size / longest)
    physics.changeDynamics(body, -1, lateralFriction=1, rollingFriction=0.001, spinningFriction=0.001)
    return body


class PandaEnvironment(gymnasium.Env):
    """Each episode is about one of `words`. The cameras take a new picture in every `camera_period`-th step."""

    fps, eye, objects = 10, (0.9, 0.1, 0.45), OBJECTS

    def __init__(self, words: Sequence[str] = WORDS, camera_period: int = 1) -> None:
        self.words, self.camera_period = words, camera_period
        self.physics = physics = BulletClient(pybullet.DIRECT)
        physics.setGravity(0, 0, -9.8)
        physics.setTimeStep(1 / TICKS_PER_SECOND)
        physics.loadURDF(str(ASSETS / "table/table.urdf"), [0.4, 0, -0.625], useFixedBase=True)
        self.arm = _load_arm(physics)
        self.bodies = {word: _load_object(physics, *parts[:2]) for word, parts in self.objects.items()}
        self.action_space, image = spaces.Box(-4, 4, (8,)), spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
        task = spaces.Text(40, charset=string.printable)
        self.observation_space = spaces.Dict({FRONT: image, WRIST: image, STATE: self.action_space, "task": task})

    def middle(self, word: str) -> np.ndarray:
        return np.mean(self.physics.getAABB(self.bodies[word]), axis=0)

    def _put(self, word: str, place: np.ndarray, yaw: float) -> None:
        physics, body = self.physics, self.bodies[word]
        turn = physics.getQuaternionFromEuler([*self.objects[word][2:], yaw])
        physics.resetBasePositionAndOrientation(body, [0, 0, 0], turn)
        position = [*(place - self.middle(word)[:2]), -physics.getAABB(body)[0][2]]
        physics.resetBasePositionAndOrientation(body, position, turn)
        physics.changeDynamics(body, -1, mass=0.1)

    def company(self, rng: np.random.Generator) -> list[str]:
        """The other objects on the target's table."""
        return rng.permutation([word for word in WORDS if word != self.target]).tolist()[: ON_TABLE - 1]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        rng, physics = self.np_random, self.physics
        self.target = str(rng.choice(self.words))
        self.present, places = [self.target, *self.company(rng)], np.zeros((ON_TABLE, 2))
        while min(np.linalg.norm(places[i] - places[j]) for i in range(ON_TABLE) for j in range(i)) < 0.12:
            places = rng.uniform([0.38, -0.17], [0.62, 0.17], (ON_TABLE, 2))
        for index, word in enumerate(
            word for word in self.objects if word not in self.present
        ):  # these float out of sight
            physics.changeDynamics(self.bodies[word], -1, mass=0)
            physics.resetBasePositionAndOrientation(self.bodies[word], [index, 0, 9], [0, 0, 0, 1])
        for word, place in zip(self.present, places, strict=True):
            self._put(word, place, rng.uniform(-0.5, 0.5) + np.pi * rng.integers(2))
        self.light = {
            "lightDirection": [*rng.uniform(-1, 1, 2), 1.5],
            "lightColor": rng.uniform(0.85, 1, 3).tolist(),
            "lightAmbientCoeff": rng.uniform(0.4, 0.6),
            "lightDiffuseCoeff": rng.uniform(0.3, 0.5),
        }
        joints = np.append(REST + rng.normal(0, 0.03, len(ARM)), OPEN)
        for joint, angle in zip(ARM + FINGERS, [*joints, OPEN], strict=True):
            physics.resetJointState(self.arm, joint, angle)
        self.drive(joints, TICKS_PER_SECOND // 3)
        self.steps, self.heights = 0, {word: self.middle(word)[2] for word in self.present}
        return self._observe(), {}

    def drive(self, targets: np.ndarray, ticks: int | None = None) -> None:
        """By default for the time of one step."""
        move, by_position = self.physics.setJointMotorControlArray, self.physics.POSITION_CONTROL
        move(self.arm, ARM, by_position, targets[:-1], forces=[87] * 4 + [40] * 3, positionGains=[0.15] * len(ARM))
        move(self.arm, FINGERS, by_position, [np.clip(targets[-1], 0, OPEN)] * 2, forces=[20, 20])
        for _ in range(ticks or TICKS_PER_SECOND // self.fps):
            self.physics.stepSimulation()

    def _hand(self) -> tuple[np.ndarray, np.ndarray]:
        position, turn = self.physics.getLinkState(self.arm, FINGERTIPS, computeForwardKinematics=True)[:2]
        return np.array(position), np.reshape(self.physics.getMatrixFromQuaternion(turn), (3, 3))

    def cameras(self) -> dict[str, tuple[Any, Any]]:
        """The view and the projection matrix of each."""
        physics, (hand, axes) = self.physics, self._hand()
        poses = {
            FRONT: (46, self.eye, [0.5, 0, 0.03], [0, 0, 1]),
            WRIST: (80, hand + axes @ [0.06, 0, -0.09], hand + axes @ [0.02, 0, 0.08], axes[:, 0]),
        }
        view, projection = physics.computeViewMatrix, physics.computeProjectionMatrixFOV
        return {name: (view(*pose), projection(angle, 1, 0.01, 2)) for name, (angle, *pose) in poses.items()}

    def _photograph(self) -> None:
        self.images, self.visible = {}, np.zeros(len(self.bodies), bool)
        for name, matrices in self.cameras().items():
            *_, pixels, _, bodies = self.physics.getCameraImage(SIDE, SIDE, *matrices, **self.light)
            self.images[name] = np.reshape(pixels, (SIDE, SIDE, 4))[..., :3].astype(np.uint8)
            self.visible |= np.equal.outer([*self.bodies.values()], np.ravel(bodies)).sum(axis=1) >= VISIBLE_PIXELS

    def _observe(self) -> dict[str, Any]:
        if self.steps % self.camera_period == 0:
            self._photograph()
        joints = [state[0] for state in self.physics.getJointStates(self.arm, ARM + FINGERS[:1])]
        return {**self.images, STATE: np.float32(joints), "task": f"Pick up the {self.target}."}

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        self.drive(np.asarray(action, float))
        self.steps += 1
        lifted = [word for word in self.present if self.middle(word)[2] > self.heights[word] + LIFTED]
        outcome = "success" if lifted == [self.target] else "wrong_object" if lifted else "timeout"
        is_over = self.steps >= SECONDS * self.fps
        return self._observe(), float(outcome == "success"), bool(lifted), is_over, {"outcome": outcome}

    def script(self, word: str, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Eases the hand above the object and down, closes it and lifts. Each move takes about so many seconds."""
        grasp = self.middle(word) - [0, 0, 0.005]
        grasp[2], start = max(grasp[2], 0.012), np.append(self._hand()[0], OPEN)
        for height, opening, seconds in ((0.11, OPEN, 2.4), (0, OPEN, 1.6), (0, 0, 0.9), (0.14, 0, 2.0)):
            end, steps = np.append(grasp + np.array([0, 0, height]), opening), seconds * rng.uniform(0.85, 1.15)
            for phase in np.linspace(0, np.pi, round(steps * self.fps) + 1)[1:]:
                *hand, fingers = start + (end - start) * (1 - np.cos(phase)) / 2
                hand += rng.normal(0, 0.001, 3)
                joints = self.physics.calculateInverseKinematics(self.arm, FINGERTIPS, hand, (1, 0, 0, 0))
                yield np.float32([*joints[: len(ARM)], fingers])
            start = end

    def close(self) -> None:
        self.physics.disconnect()


class Panda(Domain):
    """A scene says which objects are in view, and then which is meant."""

    words, tasks, fps, environment = WORDS, ("pick_up",), PandaEnvironment.fps, PandaEnvironment
    actions: Mapping[str, tuple[float, float]] = {f"action.{index}": (-4, 4) for index in range(8)}
    continuous = tuple(actions)

    def demonstrate(self, request: Request, numbers: Sequence[int]) -> Iterator[Demonstration]:
        """As a person would, it records an episode again if the object slipped."""
        env = self.environment([word for word in WORDS if word not in request.held_out])
        for rng in map(request.rng, numbers):
            reward = 0.0
            while not reward:
                (seen, _), steps = env.reset(seed=int(rng.integers(2**31, 2**32))), []
                for action in env.script(env.target, rng):
                    steps.append((seen, action, [*env.visible, WORDS.index(env.target)]))
                    seen, reward, *_ = env.step(action)
            observed, actions, scenes = zip(*steps, strict=True)
            parts = {name: [each[name] for each in observed] for name in seen}
            images = {name: np.stack(parts[name]) for name in (FRONT, WRIST)}
            yield Demonstration(images, parts["task"], actions, np.array(scenes), states={STATE: parts[STATE]})

    def describe(self, scenes: np.ndarray, rng: random.Random) -> Iterator[str]:
        """Each caption names one or two of the objects in view."""
        for scene in scenes:
            shown = [f"a {WORDS[index]}" for index in np.flatnonzero(scene[:-1])] or ["a table"]
            named = rng.sample(shown, min(len(shown), rng.randint(1, 2)))
            yield rng.choice(["", "there is ", "i can see "]) + " and ".join(named)

    def trial(self, task: str, word: str, seed: int) -> PandaEnvironment:
        return self.environment([word])

    def involves(self, word: str, scenes: np.ndarray) -> dict[str, np.ndarray]:
        return {"lifts": scenes[:, -1] == WORDS.index(word)}


def record(folder: Path, environment: str = "examples.optional.panda:Panda") -> None:
    """Of its captions, exactly 150 name each held-out object."""
    demonstrations = {"held_out": HELD_OUT, "episodes": 250, "episodes_per_shard": 50, "step_limit": 1000}
    config = changed(Experiment(), {"environment": environment, "demonstrations": demonstrations})
    with tempfile.TemporaryDirectory() as scratch:
        pipeline = Pipeline(changed(config, {"captions.count": 1200}), Workspace(Path(scratch)))
        print(f"{len(pipeline.source.audited.captions):,} captions have passed the audit.")
        export_lerobot(pipeline.demonstrations.folder, folder)


if "Panda-v0" not in gymnasium.registry:
    gymnasium.register("Panda-v0", PandaEnvironment)
if __name__ == "__main__":
    record(Path(sys.argv[1]))
