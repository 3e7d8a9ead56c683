"""The physics of one table: a hand that slides along three axes, and two fingers that hold by friction alone."""

import copy

import numpy as np

from .generator import Layout
from .kinds import KINDS, Kind
from .model import BOWL_HEIGHT, BOWL_RADIUS, CAMERAS, SIDE, SLOTS, built, draw, load_mujoco

FPS = 5
REACH = 0.06  # how far the hand is sent by a command of 1
OPENING = 0.13
LOW, HIGH = (-0.28, -0.22, 0.001), (0.28, 0.34, 0.25)  # of the hand
ABSENT = -1
MESH_FIELDS = ("geom_dataid", "geom_quat", "geom_size", "geom_rbound", "geom_aabb")
# What is really on the table. Only the narrator, the script, the rules and the audit read it.
SCENE = np.dtype(
    [
        ("kinds", np.int8, (SLOTS,)),
        ("positions", np.float32, (SLOTS, 3)),
        ("raised", np.float32, (SLOTS,)),  # above where each stood
        ("held", bool, (SLOTS,)),  # touched by both fingers
        ("in_bowl", bool, (SLOTS,)),
        ("bowl", np.float32, (2,)),
        ("hand", np.float32, (3,)),
        ("opening", np.float32),
    ]
)


class Simulation:
    def __init__(self, kinds: tuple[Kind, ...] = KINDS) -> None:
        self._offered = kinds
        self._mujoco, (model, self._shapes) = load_mujoco(), built(kinds)
        self._model = model = copy.copy(model)
        self._data = self._mujoco.MjData(model)
        self._slots = np.array([model.geom(f"slot{slot}").id for slot in range(SLOTS)])
        self._fingers = [model.geom(name).id for name in ("left", "right")]
        self._kinds, self._rest = np.full(SLOTS, ABSENT), np.zeros(SLOTS)
        model.geom_pos[self._slots], model.geom_sameframe[self._slots] = 0, 0

    def reset(self, layout: Layout) -> None:
        model, data, count = self._model, self._data, len(layout.kinds)
        self._mujoco.mj_resetData(model, data)
        self._kinds[:count], self._kinds[count:] = layout.kinds, ABSENT
        for slot, geom in enumerate(self._slots):
            shape, is_present = self._shapes[self._kinds[slot]], slot < count
            for name in MESH_FIELDS:
                getattr(model, name)[geom] = getattr(model, name)[shape.geom]
            model.geom_rgba[geom] = (*layout.colors[slot], 1) if is_present else 0
            place, angle = (layout.places[slot], layout.angles[slot]) if is_present else ((0, -9), 0)
            data.joint(f"slot{slot}").qpos = (*place, shape.center_height, np.cos(angle / 2), 0, 0, np.sin(angle / 2))
            self._rest[slot] = shape.center_height
        model.geom("table").rgba[:3], data.mocap_pos[0, :2] = layout.table_color, layout.bowl
        data.qpos[:5] = data.ctrl[:] = (*layout.hand, OPENING / 2, OPENING / 2)
        self._mujoco.mj_forward(model, data)

    def step(self, action: np.ndarray) -> None:
        """Three commands from −1 to 1 move the hand from where it is. The fourth closes the fingers, from 0 to 1."""
        model, data = self._model, self._data
        data.ctrl[:3] = np.clip(data.qpos[:3] + REACH * np.clip(action[:3], -1, 1), LOW, HIGH)
        data.ctrl[3:] = OPENING / 2 * (1 - np.clip(action[3], 0, 1))
        self._mujoco.mj_step(model, data, round(1 / FPS / model.opt.timestep))
        self._mujoco.mj_forward(model, data)

    def images(self, side: int = SIDE) -> dict[str, np.ndarray]:
        return draw(self._model, self._data, self._offered, side)

    def pixels_of(self, point: np.ndarray) -> dict[str, tuple[float, float] | None]:
        """The x and y at which each camera shows a point, unless that is out of its view."""
        found = {}
        for name in CAMERAS:
            camera, (angle,) = self._data.camera(name), self._model.camera(name).fovy
            right, up, back = (point - camera.xpos) @ camera.xmat.reshape(3, 3)
            x, y = SIDE / 2 * (1 + np.array([right, -up]) / -back / np.tan(np.radians(angle) / 2))
            found[name] = (float(x), float(y)) if back < 0 and 0 <= x < SIDE and 0 <= y < SIDE else None
        return found

    def state(self) -> np.ndarray:
        """The hand's position, and the width between its fingers."""
        return np.array([*self._data.qpos[:3], self._data.qpos[3:5].sum()], np.float32)

    def scene(self) -> np.ndarray:
        data, state = self._data, self.state()
        positions, pairs, bowl = data.geom_xpos[self._slots], data.contact.geom, data.mocap_pos[0, :2]
        held = np.all([np.isin(self._slots, pairs[(pairs == finger).any(axis=1)]) for finger in self._fingers], axis=0)
        is_over = np.linalg.norm(positions[:, :2] - bowl, axis=1) < BOWL_RADIUS
        in_bowl = is_over & (positions[:, 2] < BOWL_HEIGHT) & ~held
        return np.array(
            (self._kinds, positions, positions[:, 2] - self._rest, held, in_bowl, bowl, state[:3], state[3]), SCENE
        )
