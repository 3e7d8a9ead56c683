"""The house's renderer, under the path that programs import it by."""

from .house.render import Frame, bounding_boxes, pixel_shares, render

__all__ = ["Frame", "bounding_boxes", "pixel_shares", "render"]
