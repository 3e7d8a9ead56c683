import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from innerspeech.data.lerobot.dataset import LerobotDataset
from innerspeech.data.selection import Selection
from innerspeech.experiments.adapting.imports import imported


class Recording:
    """A LeRobot folder of format v2.1 with images, made of any rows."""

    camera = "observation.images.front"

    def __init__(self, folder):
        self.root, self._imports = folder / "set", 0

    @staticmethod
    def png(image):
        Image.fromarray(image).save(file := io.BytesIO(), "PNG")
        return {"bytes": file.getvalue(), "path": None}

    def usual(self, episode, step):
        image = np.full((32, 32, 3), (40 * episode % 256, 9 * step % 256, 0), np.uint8)
        return {"action": [step + 0.5, episode + 0.5], "observation.state": [0.25], self.camera: image}

    def lines(self, name, rows):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text("".join(json.dumps(row) + "\n" for row in rows))

    def write(self, row=None, episodes=2, steps=range(6), tasks=("pick up the cube",), listed=(), features=(), **info):
        """`row(episode, step)` gives further columns, and None for one that is not to be there."""
        (self.root / "data").mkdir(parents=True, exist_ok=True)
        for episode in range(episodes):
            rows = [
                {"timestamp": step / 10, "frame_index": step, "episode_index": episode}
                | {"task_index": episode % len(tasks)}
                | self.usual(episode, step)
                | (row(episode, step) if row else {})
                for step in steps
            ]
            rows = [{name: value for name, value in each.items() if value is not None} for each in rows]
            stored = [{k: self.png(v) if np.ndim(v) > 1 else v for k, v in each.items()} for each in rows]
            pq.write_table(pa.Table.from_pylist(stored), self.root / f"data/{episode}.parquet")
        kinds = {"f": "float32", "i": "int64", "b": "bool", "U": "string", "O": "language"}
        found = {
            name: {"dtype": "image", "shape": [32, 32, 3]}
            if np.ndim(value) > 1
            else {"dtype": kinds[np.array(value).dtype.kind], "shape": np.shape(value) or [1]}
            for name, value in rows[0].items()
        }
        usual = {"codebase_version": "v2.1", "fps": 10, "chunks_size": 1000, "features": found | dict(features)}
        self.lines("meta/info.json", [usual | {"data_path": "data/{episode_index}.parquet"} | info])
        self.lines("meta/tasks.jsonl", [{"task_index": i, "task": text} for i, text in enumerate(tasks)])
        episodes = [{"episode_index": n, "length": len(steps)} | dict(listed) for n in range(episodes)]
        self.lines("meta/episodes.jsonl", episodes)
        return self

    def open(self, **selection):
        return LerobotDataset(str(self.root), Selection(**selection))

    def take(self, **selection):
        self._imports += 1
        return imported(self.open(**selection), self.root.with_name(f"import-{self._imports}"))


@pytest.fixture
def recording(tmp_path):
    return Recording(tmp_path)
