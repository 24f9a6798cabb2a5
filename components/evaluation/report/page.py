"""Fills the report's template. Every value is escaped, so users' text stays text."""

import math
import os
from typing import Any

import jinja2
import yaml

from components.evaluation.report import charts, trial_charts
from components.evaluation.report.run_record import RunRecord
from components.versions import publishing
from schemas.errors import counted
from schemas.spec.root import Spec

SLICES_SHOWN = 200


def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("components.evaluation.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": lambda value: _number(value, ".4f"),
        "signed": lambda value: _number(value, "+.4f"),
        "count": "{:,}".format,
        "counted": counted,
        "basename": os.path.basename,
    }
    return environment


def render(spec: Spec, run: RunRecord) -> str:
    environment = templates()
    environment.globals |= {"charts": charts, "direction": spec.task.direction}
    environment.globals["trial_charts"] = trial_charts
    main, better = spec.task.main_metric
    # A runner's options may hold credentials.
    hidden: dict[str, Any] = {"runtime": True, "model": spec.idle_keys}
    page = environment.get_template("report.html").render(
        spec=spec,
        run=run,
        main=main,
        slices=run.evaluation.weakest_first(main, better),
        slices_shown=SLICES_SHOWN,
        written=publishing.now(),
        spec_text=yaml.safe_dump(
            spec.model_dump(mode="json", exclude=hidden, exclude_none=True),
            sort_keys=False,
            allow_unicode=True,
        ),
    )
    return page.encode(errors="replace").decode()


def _number(value: float | None, form: str) -> str:
    if value is None:
        return ""
    return "undefined" if math.isnan(value) else format(value, form)
