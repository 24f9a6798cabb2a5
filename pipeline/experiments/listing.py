"""Lists a project's runs with the settings in which they differ."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from components.versions.eval_sets import eval_set, letters
from pipeline.experiments.project import Project
from pipeline.local import checksums
from pipeline.local.history import PastRun
from schemas.artifacts.results import REPORT_FILE
from schemas.sections.base import is_uri

_DIGEST_SHOWN = 7


def list_runs(project: Project) -> list[dict[str, Any]]:
    """Returns what `weft runs --json` prints.

    Returns:
        One dict for each run, the earliest first. It has its `run` number, `finished_at`,
        `metrics`, `eval_rows`, `eval_set` (a letter that runs with the same eval data share),
        `blessed`, `pushed`, `is_cleaned`, `report`, and the `settings` that not all runs share.

    Raises:
        InputError: If there is no finished run.
    """
    runs = list(project.runs().values())
    settings = [dict(_settings(run)) for run in runs]
    keys = dict.fromkeys(key for own in settings for key in own)
    differing = [key for key in keys if len({json.dumps(own.get(key)) for own in settings}) > 1]
    # A file that only some runs read shows in their `data` keys already.
    differing = [
        key
        for key in differing
        if not key.startswith("content of ")
        or len({own[key] for own in settings if key in own}) > 1
    ]
    sets = letters([eval_set(run.spec, run.data, run.rows) for run in runs])
    return [
        {
            "run": run.number,
            **run.model_dump(mode="json", include={"finished_at", "metrics", "blessed", "pushed"}),
            "eval_rows": run.rows.get("eval"),
            "eval_set": letter,
            "is_cleaned": _is_cleaned(run),
            "report": os.path.join(run.folders["report"], REPORT_FILE),
            "settings": {key: own.get(key) for key in differing},
        }
        for run, own, letter in zip(runs, settings, sets, strict=True)
    ]


def _settings(run: PastRun) -> Iterator[tuple[str, Any]]:
    # A runner's options may hold credentials.
    hidden = ("push.enabled", "runtime.beam_options")
    for key, value in (dict(_flat(run.spec)) | dict(_flat(run.tuned))).items():
        # The winner's values say more than the space that they came from.
        if key not in hidden and (key == "tune.trials" or key.partition(".")[0] != "tune"):
            yield key, value
    yield from ((f"content of {path}", own[:_DIGEST_SHOWN]) for path, own in run.data.items())


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _is_cleaned(run: PastRun) -> bool:
    model = run.folders["model"]
    return not is_uri(model) and not checksums.checksum_file(model).exists()
