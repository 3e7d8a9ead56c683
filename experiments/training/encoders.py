"""Pretrained vision encoders: their weights from Hugging Face or a folder, and their stored features of frames."""

import json
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import safetensors.numpy

from ...agents.config import VisionConfig
from ...agents.networks import dinov2
from ...data.errors import InputError, require
from ...data.shards import file_digest, shard_path
from ...data.table import Table
from ..config.stored import record_of
from ..runtime.workspace import Stage, Workspace
from .by_frame import filled

CONFIG, WEIGHTS = "config.json", "model.safetensors"
FRAMES_PER_CALL = 16


class Encoder(NamedTuple):
    weights: dict[str, np.ndarray]
    revision: str
    """Its commit on Hugging Face, or the digest of a folder's weights."""


@lru_cache
def _fetched(name: str, revision: str | None) -> Path:
    """The folder in Hugging Face's cache, which is named after the commit."""
    hub = require("huggingface_hub", extra="pretrained")
    try:
        folder = Path(hub.hf_hub_download(name, CONFIG, revision=revision)).parent
        _check_kind(folder)  # before a download that may be large
        hub.hf_hub_download(name, WEIGHTS, revision=folder.name)
    except InputError:
        raise
    except hub.errors.GatedRepoError:
        raise InputError(
            f"{name} is a gated model. Accept its terms on its page at Hugging Face, and log in with `hf auth login`."
        ) from None
    except hub.errors.RepositoryNotFoundError:
        raise InputError(
            f"{name} is no folder, and Hugging Face has no public model of that name. Check its spelling, as in "
            "facebook/dinov2-small. If it is private, log in with `hf auth login`."
        ) from None
    except Exception as error:  # the hub's errors, and those of its HTTP client
        raise InputError(
            f"{name} is no folder, and Hugging Face did not give it: {str(error).splitlines()[0].rstrip('.')}. "
            f"Check the name and the connection, or give a folder with {CONFIG} and {WEIGHTS}."
        ) from None
    return folder


def _check_kind(folder: Path) -> None:
    config = json.loads((folder / CONFIG).read_bytes())
    is_known = config.get("model_type") == "dinov2" and not config.get("use_swiglu_ffn")
    if not is_known or config["hidden_size"] != dinov2.HEAD_WIDTH * config["num_attention_heads"]:
        raise InputError(
            f"{folder} holds a {config.get('model_type')} model that cannot be loaded. "
            "Give DINOv2 in the size small, base or large, such as facebook/dinov2-small."
        )


@lru_cache(maxsize=2)
def _read(folder: Path, digest: str) -> dict[str, np.ndarray]:
    _check_kind(folder)
    weights = {name: array.astype(np.float32) for name, array in safetensors.numpy.load_file(folder / WEIGHTS).items()}
    jax.eval_shape(partial(dinov2.cell_features, cell_size=1), weights, np.zeros((1, 1, 1, 3), np.uint8))
    return weights


def open_encoder(name: str, revision: str | None = None) -> Encoder:
    """A folder comes before a model of that name. Without a `revision`, it is the newest."""
    is_folder = Path(name).is_dir()
    folder = Path(name) if is_folder else _fetched(name, revision)
    try:
        weights = _read(folder, digest := file_digest(folder / WEIGHTS))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{folder} does not hold DINOv2's {CONFIG} and {WEIGHTS}: {type(error).__name__}: {error}. Fetch it again."
        ) from None
    found = digest if is_folder else folder.name
    if revision not in (None, found):
        raise InputError(
            f"The model was trained on revision {revision} of {name}, which is now {found}. Put that back."
        )
    return Encoder(weights, found)


def revision_of(network: VisionConfig) -> str | None:
    return open_encoder(network.encoder).revision if network.encoder else None


def blank_input(network: VisionConfig, revision: str | None, width: int, height: int) -> np.ndarray:
    """One frame of zeros, as the network is given it in training."""
    image = np.zeros((1, height, width, 3), np.uint8)
    if not network.encoder:
        return image[0]
    encode = partial(dinov2.cell_features, cell_size=network.cell_size)
    features = jax.eval_shape(encode, open_encoder(network.encoder, revision).weights, image)
    return np.zeros(features.shape[1:], features.dtype)


_encode = jax.jit(dinov2.cell_features, static_argnums=2)


def _features(encoder: Encoder, cell_size: int, frames: Table, shard: int) -> np.ndarray:
    (first, end), weights = frames.starts[shard : shard + 2], jax.device_put(encoder.weights)
    # Every call has one size, so that it compiles once.
    calls = (frames.take(np.arange(start, start + FRAMES_PER_CALL)) for start in range(first, end, FRAMES_PER_CALL))
    return np.concatenate([np.asarray(_encode(weights, images, cell_size)) for images in calls])[: end - first]


def _features_stage(frames: Table, encoder: str, cell_size: int) -> Stage:
    workspace = Workspace(frames.folder.parent, shared=True)
    return workspace.stage("features", frames=frames.digest(), encoder=encoder, cell_size=cell_size)


def features_of(network: VisionConfig, revision: str | None, frames: Table) -> Table:
    """What the network is given for each frame. An encoder's features are stored beside them, for every learner."""
    if not network.encoder:
        return frames
    encoder = open_encoder(network.encoder, revision)
    with _features_stage(frames, encoder.revision, network.cell_size).open() as folder:
        return filled(folder, frames, partial(_features, encoder, network.cell_size, frames), "Encoding frames")


def carry_features(before: Table, now: Table) -> None:
    """Moves the stored features of each shard of frames that both tables have."""
    places = {digest: index for index, digest in enumerate(now.shard_digests())}
    for folder in before.folder.parent.glob("features-*"):
        if (made_of := record_of(folder)["settings"]).get("frames") == before.digest():
            (stage := _features_stage(now, made_of["encoder"], made_of["cell_size"])).record()
            for index, digest in enumerate(before.shard_digests()):
                if digest in places and (path := shard_path(folder, index)).exists():
                    path.replace(shard_path(stage.folder, places[digest]))
