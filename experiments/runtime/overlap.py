"""Two pieces of work at once, so that one core compiles or renders while the other trains."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_called_off = threading.Event()


def is_called_off() -> bool:
    """Long work asks this as it goes, and stops if the work beside it has failed or was interrupted."""
    return _called_off.is_set()


def side_by_side(main: Callable[[], object], other: Callable[[], object]) -> None:
    """Only on one CPU device. Several devices must all get their programs in one order, and a GPU's memory is tight."""
    import jax  # here, since progress bars ask `is_called_off` in commands that need no JAX

    if jax.device_count() > 1 or jax.default_backend() != "cpu":
        main()
        other()
        return
    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                result = thread.submit(other)
                main()
                result.result()
            finally:
                _called_off.set()
    finally:
        _called_off.clear()
