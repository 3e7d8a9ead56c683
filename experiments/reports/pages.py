"""Pages from templates, which escape every value."""

import base64
import io
from typing import Any

import jinja2
import numpy as np
from PIL import Image


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def image_url(image: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG", compress_level=3)
    return data_url(file.getvalue(), "png")


def render_page(template: str, package: str | None = None, /, **values: Any) -> str:
    """`package` has further templates, which may extend those of the reports."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, __package__) if name])
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    pages.filters["score"] = lambda value: "–" if value is None else f"{value:.3f}"
    return pages.get_template(template).render(values)
