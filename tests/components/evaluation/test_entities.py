"""The gate's and the report's view of entities."""

from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import ValidationError

from components.evaluation.gate.bootstrap import Sample
from components.evaluation.gate.entities import EntityAnswers
from components.evaluation.gate.must_pass import check_examples
from components.evaluation.report.page import templates
from schemas.artifacts.manifests import ExportManifest
from schemas.artifacts.results import Case
from schemas.sections.data import FileLayout
from schemas.sections.gate import MustPass
from schemas.spans import Span
from schemas.tasks.tag import TEXT, TagOptions
from trainer.metrics.entities import EntityMetrics
from trainer.metrics.marks import excerpts


def test_a_labels_intervals_are_those_of_resampling_whole_rows():
    draw = np.random.default_rng(0)
    actual = draw.integers(0, 4, 400)
    rights = [draw.binomial(actual, share) for share in (0.8, 0.6)]
    tables = [np.column_stack([own, actual, own + draw.integers(0, 2, 400)]) for own in rights]
    models = [[[("x", *row)] if any(row) else [] for row in own.tolist()] for own in tables]
    sample = EntityAnswers(models).take(np.arange(300)).samples["x"]
    plain = Sample(EntityMetrics(["f1"]), *(own[:300] for own in tables)).compare("f1")
    found = sample.compare("f1")
    assert len(sample) == actual[:300].sum()
    assert found.candidate.model_dump() == pytest.approx(plain.candidate.model_dump(), abs=0.005)
    assert found.change.model_dump() == pytest.approx(plain.change.model_dump(), abs=0.005)


@pytest.mark.parametrize(
    ("entities", "fault"),
    [
        ([{"text": "Ada", "label": "person"}, ["Oslo", "place"]], None),
        ({"Oslo": "place", "Ada": "person"}, None),
        ([{"Ada": "person"}], 'gave the spurious "Oslo" (place)'),
        ({"Ada": "person", "Oslo": "city"}, 'missed "Oslo" (city) and gave the spurious "Oslo"'),
        ([], 'gave the spurious "Ada" (person), "Oslo" (place)'),
    ],
)
def test_an_example_needs_exactly_its_entities(entities, fault):
    answers = {"texts": [[b"Ada", b"Oslo", b""]], "labels": [[b"person", b"place", b""]]}
    manifest = ExportManifest(
        task=TagOptions(),
        inputs=[TEXT],
        outputs=[],
        layout=FileLayout(),
        vocabularies={},
        listed=TagOptions.listed,
    )
    export = SimpleNamespace(manifest=manifest, answer=lambda _: answers)
    rule = MustPass(examples=[{"text": "Ada left Oslo", "entities": entities}])
    [check] = check_examples(MustPass.model_validate_json(rule.model_dump_json()), export)
    assert check.passed == (fault is None)
    assert (fault or "1 example passed") in check.reason


@pytest.mark.parametrize("entities", ["Ada", ["Ada"], [{"text": "Ada"} | {"start": 0}], None])
def test_entities_in_another_form_are_refused(entities):
    with pytest.raises(ValidationError, match="write `entities` as"):
        MustPass(examples=[{"text": "Ada", "entities": entities}])


def test_the_report_shows_an_error_deep_in_a_text_and_keeps_the_text_as_text():
    text = "x " * 5000 + "<b>Ada</b> met Al" + " y" * 5000
    sides = excerpts(text, [Span(10003, 10006, "<i>")], [Span(10015, 10017, "person")])
    shown = dict(zip(("expected", "answered"), sides, strict=True))
    case = Case(id="1", inputs={}, expected="", answered="", excerpts=shown)
    page = str(templates().get_template("spans.html").module.case_table([case], None))
    assert '&lt;b&gt;<mark class="missed" title="missed">Ada<small>&lt;i&gt;</small>' in page
    assert '<mark class="spurious" title="spurious">Al<small>person' in page
    assert len(page) < 1500
