"""Self-contained HTML pages. A page's template, in `web/`, extends `page.html`."""

from importlib import resources
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from hoplab.compare.exports import strict


def render_page(template: str, title: str, data: Any, **context: Any) -> str:
    """Fill `template`. Its scripts find `data` in the constant `DATA`."""
    environment = Environment(
        loader=PackageLoader("hoplab.viz", "web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(
        title=title, data=strict(data), asset=asset, plotly=Markup(get_plotlyjs()), **context
    )


def asset(name: str) -> Markup:
    return Markup(resources.files("hoplab.viz").joinpath("web", name).read_text(encoding="utf-8"))
