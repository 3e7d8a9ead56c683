"""A tiny DINOv2 with seeded weights. Run with PyTorch and Transformers, this stores what their model makes of it."""

from pathlib import Path

import numpy as np

OUTPUTS = Path(__file__).with_suffix(".npy")
WIDTH = 128
CONFIG = {"model_type": "dinov2", "hidden_size": WIDTH, "num_attention_heads": 2, "num_hidden_layers": 2}
CONFIG |= {"image_size": 70, "patch_size": 14, "mlp_ratio": 1}


def weights():
    shapes = {"cls_token": (1, 1, WIDTH), "mask_token": (1, WIDTH), "position_embeddings": (1, 26, WIDTH)}
    shapes = {f"embeddings.{name}": shape for name, shape in shapes.items()}
    layers = {"embeddings.patch_embeddings.projection": (WIDTH, 3, 14, 14), "layernorm": (WIDTH,)}
    for at in ("encoder.layer.0", "encoder.layer.1"):
        dense = [f"attention.attention.{part}" for part in ("query", "key", "value")]
        layers |= {f"{at}.{name}": (WIDTH, WIDTH) for name in (*dense, "attention.output.dense", "mlp.fc1", "mlp.fc2")}
        layers |= {f"{at}.norm{number}": (WIDTH,) for number in (1, 2)}
        shapes |= {f"{at}.layer_scale{number}.lambda1": (WIDTH,) for number in (1, 2)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": (WIDTH,)}
    rng = np.random.RandomState(0)  # whose stream no version of NumPy changes
    is_kernel = {name: name.endswith("weight") and len(shape) > 1 for name, shape in shapes.items()}
    return {name: np.float32(rng.randn(*shape) * (0.08 if is_kernel[name] else 1)) for name, shape in shapes.items()}


def pixels():
    """Fewer rows of patches than the positions have, and more columns."""
    return np.float32(np.random.RandomState(1).randn(1, 28, 98, 3))


if __name__ == "__main__":
    import torch
    from transformers import Dinov2Config, Dinov2Model

    model = Dinov2Model(Dinov2Config(**CONFIG)).eval()
    model.load_state_dict({name: torch.tensor(array) for name, array in weights().items()})
    np.save(OUTPUTS, model(torch.tensor(pixels()).permute(0, 3, 1, 2)).last_hidden_state[:, 1:].detach().numpy())
