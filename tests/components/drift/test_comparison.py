"""The drift tests on generated texts, whose words go together as those of real texts do."""

import random
import string

import lxml.html
import numpy as np
import pytest
import scipy.sparse
import scipy.stats

from components.data.strangers import KnownWords, TextSample, fit_familiarity
from components.drift import page, shift_test, summary
from components.drift.comparison import compare
from components.drift.reference import Reference
from components.drift.sample import Answers, Sample
from schemas.artifacts.traffic import LONGEST_TEXT
from schemas.roles import TEXT, Role

_letters = random.Random(0)
WORDS = ["".join(_letters.choices(string.ascii_lowercase, k=6)) for _ in range(2000)]
ZIPF = np.cumsum(1 / np.arange(1, 101) ** 1.5).tolist()


def sample(count, seed, topics=range(10), length=8, doubt=1.0):
    """Returns rows that each draw their words from one topic, which is also their label."""
    draw = random.Random(seed)
    chosen = draw.choices(topics, k=count)
    texts = [
        " ".join(
            draw.choices(WORDS[100 * own :][:100], cum_weights=ZIPF, k=draw.randint(2, length))
        )
        for own in chosen
    ]
    confidences = [1 - doubt * draw.random() / 2 for _ in texts]
    answers = Answers(list(map(str, chosen)), confidences, (), [own < 0.6 for own in confidences])
    return Sample([{"text": text} for text in texts], count, answers)


@pytest.fixture(scope="module")
def reference():
    return Reference.of(sample(1500, "reference"), [TEXT])


def drifted(reference, rows, roles=(TEXT,)):
    return {own.name for own in compare(reference, rows, roles) if own.drifted}


@pytest.mark.parametrize(("trained", "count"), [(600, 30), (60, 300)])
def test_unchanged_data_raise_few_alarms(monkeypatch, trained, count):
    monkeypatch.setattr(shift_test, "DRAWS", 399)
    references = (Reference.of(sample(trained, -seed), [TEXT]) for seed in range(1, 41))
    alarms = [drifted(own, sample(count, f"new {seed}")) for seed, own in enumerate(references)]
    assert sum(map(bool, alarms)) <= 2


def test_for_independent_items_the_p_value_is_that_of_chi_square():
    before, now = np.array([900, 600, 300, 200]), np.array([200, 170, 90, 40])
    items = scipy.sparse.csr_array(np.repeat(np.eye(4), now, 0))
    found = shift_test.shift_test(before, items)
    assert found.p_value == pytest.approx(scipy.stats.chi2_contingency([before, now])[1], abs=0.02)
    assert found.distance == pytest.approx(0.07)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, set()),
        ({"topics": range(5)}, {"text words", "answers"}),
        ({"topics": range(13)}, {"text words", "text strangers", "answers"}),
        ({"length": 16}, {"text length"}),
        ({"doubt": 1.5}, {"confidence", "abstentions"}),
        ({"doubt": 0.5}, set()),
    ],
)
def test_each_change_shows_in_its_own_aspects(reference, change, expected):
    assert drifted(reference, sample(400, "new", **change)) == expected


def test_a_record_that_has_cut_long_documents_is_no_drift():
    def documents(seed, length):
        rows = [{"text": row["text"].ljust(length)} for row in sample(100, seed).rows]
        return Sample(rows, len(rows))

    reference = Reference.of(documents("reference", 50_000), [TEXT])
    assert drifted(reference, documents("new", LONGEST_TEXT)) == set()
    assert drifted(reference, documents("new", 10_000)) == {"text length"}


def test_repeats_are_no_evidence_and_a_dominant_one_is_named(reference):
    few = sample(40, "new")
    copies = Sample(few.rows * 50, 2000, Answers(*(own * 50 for own in few.answers)))
    assert drifted(reference, copies) == set()
    probes = Sample(few.rows + [{"text": "ping"}] * 40, 80)
    assert (
        '50% of the rows are one text, "ping"' in summary.warnings([], reference, probes, [TEXT])[0]
    )


def test_a_tables_numbers_and_categories_are_compared():
    roles, draw = [Role("age", "measure"), Role("job", "nominal")], random.Random(0)

    def table(scale, jobs):
        rows = [{"age": draw.gauss(0, scale), "job": draw.choice(jobs)} for _ in range(400)]
        return Sample([*rows, {"age": float("nan"), "job": ""}], 401)

    before = Reference.of(table(10, "abc"), roles)
    found = [drifted(before, table(*own), roles) for own in [(10, "abc"), (30, "abc"), (10, "abd")]]
    assert found == [set(), {"age"}, {"job words"}]


def test_a_stranger_has_more_unknown_words_than_the_training_texts_have_among_themselves():
    stored = fit_familiarity([f"my card {number} 山水" for number in range(30)] + ["my odd card"])
    known = KnownWords(stored)
    assert (stored.texts, stored.strangers, stored.threshold) == (31, 1, 0)
    assert known.unknown("My CARD 77 水山 was lost") == ["was", "lost"]
    assert [known.is_stranger(text) for text in ("card 4711", "", "my cat")] == [False, False, True]


def test_the_sample_of_texts_does_not_depend_on_how_they_are_sharded():
    whole, shards = TextSample(50), [TextSample(50) for _ in range(3)]
    for number, word in enumerate(WORDS):
        whole.add(word)
        shards[min(number // 100, 2)].add(word)
    merged = TextSample.merged(shards).texts
    assert set(whole.texts) <= set(merged)
    assert sum(WORDS.index(word) < 200 for word in merged) < len(merged) / 4


def test_users_text_stays_text_on_the_page(reference):
    attack = "<script>alert(document.cookie)</script>"
    rows = Sample(
        [{"text": f"{attack} {word}"} for word in WORDS[1500:1550]], 50, Answers([attack] * 50)
    )
    findings = compare(reference, rows, [TEXT])
    aspects = [summary.describe(own, reference, rows, [TEXT]) for own in findings]
    fields = dict.fromkeys(["model", "version", "data", "written", "reference"], attack)
    html = page.render(
        fields | {"aspects": aspects, "warnings": [attack], "rows": 50, "sampled": 50}
    )
    tree = lxml.html.fromstring(html)
    assert not tree.xpath("//script")
    assert f"{attack} {WORDS[1500]}" in tree.xpath("//td/text()")
    assert tree.xpath("//h1/text()") == [
        "Drift in text length, text words, text strangers, answers"
    ]
