"""Fills the template of the drift page. Every value is escaped, so users' text stays text."""

from typing import Any

import jinja2

from components.drift import comparison

_PACKAGES = ("components.drift", "components.evaluation.report")


def render(result: dict[str, Any]) -> str:
    """Returns the page for what `weft drift --json` prints."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in _PACKAGES])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["percent"] = "{:.1%}".format
    page = environment.get_template("drift.html").render(result, rules=comparison)
    return page.encode(errors="replace").decode()
