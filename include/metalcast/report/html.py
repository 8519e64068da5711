"""The Jinja environment of the pages, which escapes all text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from metalcast.report import formats
from metalcast.report.svg_layout import compute_layout

_environment = Environment(
    loader=PackageLoader("metalcast.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals |= {"formats": formats, "compute_layout": compute_layout}
_environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def render_template(name: str, **context: object) -> str:
    """Render a self-contained page, which loads no external script, font or image."""
    return _environment.get_template(name).render(**context)


def render_message(title: str, text: str, link: tuple[str, str] | None = None) -> str:
    """Render a page with one error message. `link` is a label and a URL."""
    return render_template("message.html", title=title, text=text, link=link)
