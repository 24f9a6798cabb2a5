"""The `weft` command from a CSV file to predictions, in a folder that gets in its way."""

import json
import os
import re

import openpyxl
import pytest

from pipeline.local import run_cache
from pipeline.local.workdir import Workdir
from schemas.spec.file import SpecFile
from tests import toy

WORKERS = ["--direct_num_workers=2", "--direct_running_mode=multi_processing"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("e2e") / "mes données"
    toy.project(
        folder,
        data={"train": "train.csv", "columns": {"text": "question"}},
        evaluate={"slices": ["channel"]},
        gate=[{"metric": "accuracy", "at_least": 0.9}],
    )
    rows = [
        {"question": row["text"], "label": row["label"], "channel": ["[red]", "é"][number % 2]}
        for number, row in enumerate(toy.rows(400))
    ]
    rows[7]["question"] += " the" * 30
    toy.write_csv(folder / "train.csv", rows)
    (folder / "trainer").mkdir()
    for name in ("pipeline.py", "components.py", "trainer/__init__.py"):
        (folder / name).write_text("raise SystemExit('the user has this name too')")
    return folder


def weft(folder, *arguments):
    return toy.command("weft", *arguments, cwd=folder)


@pytest.fixture(scope="module")
def first_run(folder):
    result = weft(folder, "run", "toy.yaml", "--json", "--set", "model.explain=true")
    assert result.returncode == 0, result.stderr
    return result


def test_it_learns_and_is_pushed(folder, first_run):
    result = json.loads(first_run.stdout)
    assert result["pushed"] == str(folder / "serving/toy/1")
    assert result["metrics"]["accuracy"] >= 0.9
    assert [item["value"] for item in result["slices"]] == ["[red]", "é"]
    assert sum(item["rows"] for item in result["slices"]) == result["rows"]["eval"]
    assert result["train"]["examples_per_second"] > 0
    assert not result["steps"]["Trainer"]["cached"]


def test_a_repeat_gives_the_same_result_without_tensorflow(folder, first_run):
    again = toy.command("weft", *first_run.args[1:], cwd=folder, PYTHONPROFILEIMPORTTIME="1")
    first, second = (json.loads(result.stdout) for result in (first_run, again))
    assert all(step["cached"] for step in second["steps"].values())
    assert {**second, "steps": first["steps"]} == first
    assert "In service" in again.stderr
    assert not re.search(r"\| +(tensorflow|tfx)$", again.stderr, re.MULTILINE)
    assert re.search(r"\| +pydantic$", again.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    "changed",
    [
        "train.csv",
        "vocab.txt",
        "serving/toy/1/variables/variables.index",
        "serving/toy/2",
        ".weft/toy/steps/Evaluator/blessing/*/BLESSED",
        ".weft/toy/last-run.json",
    ],
)
def test_after_any_change_a_run_is_no_repeat(folder, first_run, changed):
    work = Workdir.choose(None, str(folder), "toy")

    def recalled(*overrides):
        spec = SpecFile(str(folder / "toy.yaml"), ["model.explain=true", *overrides]).validate()[0]
        return run_cache.load(run_cache.cache_key(spec, work), work)

    assert recalled()
    assert not recalled("train.seed=1")
    path = next(folder.glob(changed), folder / changed)
    before = path.read_bytes() if path.exists() else None
    path.write_bytes((before or b"") + b"\nmore")
    try:
        assert not recalled()
    finally:
        path.unlink() if before is None else path.write_bytes(before)


def test_the_terminal_gets_progress_and_the_log_gets_the_rest(first_run):
    shown = first_run.stderr
    for expected in (
        "✓ ExampleGen",
        "loss",
        "left",
        "validation accuracy",
        "[red]",
        "serving/toy/1",
    ):
        assert expected in shown
    assert "rows were cut to 16 tokens" in shown
    assert len(shown.splitlines()) < 60
    with open(json.loads(first_run.stdout)["log"], encoding="utf-8") as file:
        log = file.read()
    assert "Component Trainer is running" in log
    assert "prism" not in log.lower()


def test_a_refusal_exits_with_3_and_pushes_nothing(folder, first_run):
    result = weft(folder, "run", "toy.yaml", "--set", "train.epochs=0", "--json")
    assert result.returncode == 3, result.stderr
    assert json.loads(result.stdout)["pushed"] is None
    assert "the rule requires at least 0.9" in result.stderr
    assert sorted(os.listdir(folder / "serving/toy")) == ["1", "models.config"]


def test_a_bad_row_beyond_the_head_exits_with_2(folder):
    (folder / "late.csv").write_text("question,label,channel\n" + "a,b,c\n" * 1500 + "a,,c\n")
    result = weft(folder, "run", "toy.yaml", "--set", "data.train=late.csv")
    assert result.returncode == 2
    assert 'late.csv:1502: "label" is empty' in result.stderr
    assert "Traceback" not in result.stderr


def test_predict_answers_every_row_in_order(folder, first_run):
    rows = [{"id": row["id"], "Question": row["text"]} for row in toy.rows(65, seed=5)]
    toy.write_csv(folder / "new.csv", rows)
    result = weft(folder, "predict", "serving/toy", "new.csv")
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.stderr == ""
    assert [answer["id"] for answer in answers] == [row["id"] for row in rows]
    truth = zip(answers, toy.rows(65, seed=5), strict=True)
    assert sum(answer["label"] == row["label"] for answer, row in truth) >= 58
    for answer in answers:
        probabilities = answer["probabilities"]
        assert sorted(toy.TOPICS)[probabilities.index(max(probabilities))] == answer["label"]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], WORKERS])
def test_predict_writes_a_workbook_for_a_colleague(folder, first_run, flags):
    (folder / "sheet.csv").write_text("No;Question;label\n007;=my cat;old\n;;\n8;;old\n9;rice;\n")
    line = ["predict", "serving/toy", "sheet.csv", "--output", "scored.xlsx", "--top", 2, *flags]
    result = weft(folder, *line)
    assert '"Question" is an empty text in 1 of 3 rows: sheet.csv:4' in result.stderr
    header, *rows = openpyxl.load_workbook(folder / "scored.xlsx").active.values
    rows = [dict(zip(header, row, strict=True)) for row in rows]
    assert header[:5] == ("No", "Question", "input_label", "label", "confidence")
    assert [(row["No"], row["Question"], row["label"]) for row in rows[::2]] == [
        ("007", "=my cat", "animal"),
        ("9", "rice", "food"),
    ]
    assert all(row["confidence"] >= row["confidence_2"] > 0 for row in rows)


@pytest.mark.slow
def test_beam_workers_build_and_predict_among_the_users_modules(folder, first_run):
    options = [
        f"--set=runtime.beam_options={WORKERS}",
        "--set=push.to=other",
        "--workdir=.",
    ]
    assert weft(folder, "run", "toy.yaml", *options).returncode == 0
    toy.write_csv(folder / "more.csv", [{"Question": "cat"}] * 2)
    toy.write_csv(folder / "more too.csv", [{"Question": "rice"}])
    weft(folder, "predict", "serving/toy", "more*.csv", "--output", "on beam", *WORKERS)
    answers = [json.loads(line) for line in (folder / "on beam").read_text().splitlines()]
    labels = {answer["id"]: answer["label"] for answer in answers}
    assert labels == {"1": "food", "2": "animal", "3": "animal"}


@pytest.mark.slow
def test_predict_reads_plain_lines_and_a_failure_keeps_the_earlier_output(folder, first_run):
    (folder / "new.txt").write_text('my "old, dog\ntext\nred CRÈME\n', encoding="utf-8")
    assert weft(folder, "predict", "serving/toy/1", "new.txt", "--output", "out").returncode == 0
    written = (folder / "out").read_text()
    assert [json.loads(line)["id"] for line in written.splitlines()] == ["1", "2", "3"]

    (folder / "bad.jsonl").write_text('{"text": "a"}\n{oops\n')
    result = weft(folder, "predict", "serving/toy", "bad.jsonl", "--output", "out")
    assert (result.returncode, result.stderr.split(": ")[0]) == (2, "bad.jsonl:2")
    assert (folder / "out").read_text() == written


def test_explain_finds_the_word_that_gives_the_label_away(folder, first_run):
    (folder / "why.txt").write_text("my old CRÈME is here\n", encoding="utf-8")
    result = weft(folder, "explain", "serving/toy", "why.txt", "--method=integrated", "--json")
    found = json.loads(result.stdout)
    strongest = max(found["tokens"], key=lambda token: token["saliency"])
    assert (found["explained"], strongest["text"], strongest["start"]) == ("food", "CRÈME", 7)
