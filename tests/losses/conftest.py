import jax
import pytest


@pytest.fixture(autouse=True)
def exact_products():
    """These tests are of the maths, which a GPU's usual rounding would blur."""
    with jax.default_matmul_precision("highest"):
        yield
