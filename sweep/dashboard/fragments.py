"""The HTML that the dashboard, the report and notebooks share. Jinja escapes all its input."""

import html
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import jinja2

from sweep.results.labels import cell_text, label_text
from sweep.results.narrowing import at_most
from sweep.results.variables import Variable
from sweep.store.progress import duration

if TYPE_CHECKING:
    from bokeh.models.widgets.markups import Div

CSS = files(__package__).joinpath("templates/sweep.css").read_text(encoding="utf-8")
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


def symbol(variable: Variable) -> str:
    """Write a variable's short name as HTML."""
    return "A<sub>L</sub>" if variable.name == "a_l" else html.escape(variable.symbol)


TEMPLATES.globals.update(area=cell_text, symbol=symbol, css=CSS)
TEMPLATES.filters.update(at_most=at_most, duration=duration, label=label_text, count="{:,}".format)


@cache
def _macros() -> Any:
    return TEMPLATES.get_template("fragments.html").module


def render(macro: str, **arguments: Any) -> str:
    """Fill in one of the macros of templates/fragments.html."""
    return f'<div class="sweep">{getattr(_macros(), macro)(**arguments)}</div>'


def block(text: str = "") -> "Div":
    """Make a Bokeh block for what :func:`render` gives."""
    from bokeh.models.widgets.markups import Div

    return Div(text=text, stylesheets=[CSS], disable_math=True, sizing_mode="stretch_width")
