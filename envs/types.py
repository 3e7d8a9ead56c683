"""The house's types and the outcomes, under the path that programs import them by."""

from .house.types import *  # noqa: F403
from .outcomes import *  # noqa: F403
