"""Self-contained HTML pages, with their plots and pictures inside."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from sightgate.imaging.files import printable


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def svg_url(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return data_url("image/svg+xml", file.getvalue())


def write_page(path: Path, package: str, template: str, /, **values: Any) -> None:
    loader = jinja2.PackageLoader(package, "")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    page = environment.get_template(template).render(**values)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(printable(page), encoding="utf-8")
