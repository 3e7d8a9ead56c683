"""The choice of cuDNN's kernel, on stand-ins for the cards. tests/accelerator runs the kernel itself."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.cudnn import fused_attention_stablehlo as cudnn

from innerspeech.agents.networks.attention import attend

PAPER_TOKENS = 123


@pytest.fixture
def card(monkeypatch):
    def insert(version, capability):
        device = SimpleNamespace(client=SimpleNamespace(platform_version=version), compute_capability=capability)
        monkeypatch.setattr(jax, "local_devices", lambda: [device])
        monkeypatch.setattr(cudnn, "check_cudnn_version", lambda: 91000)
        monkeypatch.setattr(cudnn, "is_cuda_compute_capability_equal", lambda wanted: wanted == capability)
        monkeypatch.setattr(cudnn, "check_compute_capability", lambda least: float(capability) >= float(least))

    return insert


def lowered_gradient(attention, dtype=jnp.bfloat16, width=64):
    x = jax.ShapeDtypeStruct((2, PAPER_TOKENS, 4, width), dtype)
    gradient = jax.jit(jax.grad(lambda x: attention(x, x, x, jnp.array([100, 123])).sum().astype(float)))
    return gradient.trace(x).lower(lowering_platforms=("cuda",)).as_text()


@pytest.mark.parametrize("capability", ["8.0", "9.0", "10.0"])
def test_an_odd_length_trains_on_the_fused_kernel(card, capability):
    def unpadded(query, key, value, lengths):
        lengths = {"query_seq_lengths": lengths, "key_value_seq_lengths": lengths}
        return jax.nn.dot_product_attention(query, key, value, **lengths, implementation="cudnn")

    card("cuda 12090", capability)
    assert "cudnn" in lowered_gradient(attend)
    with pytest.raises(NotImplementedError, match="sequence length"):
        lowered_gradient(unpadded)


@pytest.mark.parametrize(
    ("version", "capability", "settings"),
    [
        ("cuda 12090", "7.5", {}),
        ("rocm 60443", "gfx942", {}),
        ("cuda 12090", "9.0", {"dtype": jnp.float32}),
        ("cuda 12090", "9.0", {"width": 12}),
    ],
)
def test_the_kernel_is_not_asked_for_what_it_cannot_do(card, version, capability, settings):
    card(version, capability)
    assert "cudnn" not in lowered_gradient(attend, **settings)


@pytest.mark.parametrize("queries", [11, 7])
def test_padding_for_the_kernel_or_dropping_the_last_queries_changes_nothing(card, monkeypatch, queries):
    x, lengths = jax.random.normal(jax.random.key(0), (2, 11, 2, 8), jnp.bfloat16), jnp.array([6, 11])
    plain, real = attend(x, x, x, lengths), jax.nn.dot_product_attention
    card("cuda 12090", "9.0")
    monkeypatch.setattr(jax.nn, "dot_product_attention", lambda *parts, implementation, **more: real(*parts, **more))
    fused = attend(x[:, :queries], x, x, lengths)
    np.testing.assert_allclose(np.float32(fused), np.float32(plain[:, :queries]), atol=0.02)
