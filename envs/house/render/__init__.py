"""A first-person ray tracer in plain JAX.

Everything stands upright, and looking up or down shifts the image plane. So a ray's level part depends only on
its column and its slope only on its row, and most of the work is done once per column or once per row.
"""

from .frame import Frame, pixel_shares, render

__all__ = ["Frame", "pixel_shares", "render"]
