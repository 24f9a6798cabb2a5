"""Runs docs/start/python.md in a real Jupyter kernel, and then uses the models that it pushed."""

import html
import json
import os
import pathlib
import pickle
import re
import shutil
import types

import numpy as np
import pandas as pd
import psutil
import pyarrow.parquet as pq
import pytest
from jupyter_client.manager import start_new_kernel

import weft
from tests import toy

SECONDS = 900


def cells(page):
    return re.findall(r"(?s)```python\n(.*?)```", (toy.ROOT / "docs" / page).read_text("utf-8"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    spec = json.loads(
        toy.project(folder, name="tickets", data={"train": "tickets.csv"}).read_text()
    )
    spec["model"]["explain"] = True
    (folder / "tickets.yaml").write_text(json.dumps(spec))
    (folder / "train.csv").rename(folder / "tickets.csv")
    for name in ("pipeline", "schemas", "trainer", "components"):
        (folder / f"{name}.py").write_text("OWNER = 'user'")
    return folder


@pytest.fixture(scope="module")
def execute(folder):
    """Returns a function that runs a cell. It interrupts the cell once that prints `until`."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(toy.ROOT)])}
    manager, client = start_new_kernel(startup_timeout=SECONDS, cwd=str(folder), env=env)

    def execute(code, until=None):
        cell = types.SimpleNamespace(
            code=code, printed="", shown={}, kernel=manager.provisioner.pid
        )

        def receive(message):
            nonlocal until
            cell.printed += message["content"].get("text", "")
            cell.shown |= message["content"].get("data", {})
            if until and re.search(until, cell.printed):
                until, cell.family = None, psutil.Process(cell.kernel).children(recursive=True)
                manager.interrupt_kernel()

        reply = client.execute_interactive(code, output_hook=receive, timeout=SECONDS)["content"]
        cell.error = reply.get("ename") and f"{reply['ename']}: {reply['evalue']}"
        return cell

    yield execute
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture(scope="module")
def page(folder, execute):
    """The page's cells after they have run. The retriever is trained on DataFrames first."""
    toy.write_jsonl(folder / "pairs.jsonl", toy.search_rows(60))
    setup = execute("""
import pandas, weft
pairs = pandas.read_json("pairs.jsonl", lines=True).rename(columns={"document": "abstract"})
papers = {"name": "papers", "task": "retrieve", "data.columns": {"document": "abstract"}}
tables = {"data.train": pairs[:120], "data.eval": pairs[120:], "data.validation": 0}
weft.run("toy.yaml", set=papers | tables | {"train.epochs": 0}, quiet=True).pushed
""")
    assert (setup.error, setup.printed) == (None, "")
    done = [execute(code) for code in cells("start/python.md")]
    assert [(cell.code, cell.error) for cell in done if cell.error] == []
    return lambda text: next(cell for cell in done if text in cell.code)


def test_progress_shows_without_cursor_movements(page):
    printed = page("result = weft.run").printed
    for expected in ("ExampleGen", "loss", "validation accuracy", "serving/tickets/1"):
        assert expected in printed
    assert len(printed.splitlines()) < 70
    assert "\x1b" not in re.sub(r"\x1b\[[\d;]*m", "", printed)


def test_a_result_displays_its_report_in_a_frame(page, execute):
    shown = page("result = weft.run").shown["text/html"]
    [source] = re.fullmatch(
        r'<iframe [^<>]*sandbox [^<>]*srcdoc="([^"<]*)"></iframe>', shown
    ).groups()
    report = pathlib.Path(execute("print(result.report)").printed.strip())
    assert html.unescape(source) == report.read_text("utf-8")
    assert "Pushed as version 1" in source


def test_the_page_says_what_happens(page, folder):
    pushed, accuracy, mark = page("print(result.verdict)").printed.split()[:3]
    assert (pushed, float(accuracy) > 0.9, mark) == (str(folder / "serving/tickets/1"), True, "✓")
    assert 'Did you mean "epochs"?' in page("except weft.InputError").printed
    assert page("weft.load").shown["text/plain"] == f"(2, {sorted(toy.TOPICS)})"
    assert page("weft.versions").shown["text/plain"] == "[(1, False), (2, True)]"
    assert "version=3, restores=1" in page("weft.rollback").shown["text/plain"]
    assert re.match(r"Freed [1-9]", page("weft.clean").printed)
    assert len((folder / "answers.jsonl").read_text().splitlines()) == 400


def test_the_kernel_keeps_its_own_modules_and_has_no_tensorflow(page, execute):
    cell = execute("""
import sys
print([name for name in ("tensorflow", "pipeline", "schemas", "trainer", "components") if name in sys.modules])
import pipeline, schemas, trainer, components
print(pipeline.OWNER, schemas.OWNER, trainer.OWNER, components.OWNER)
""")  # noqa: E501
    assert cell.printed.split() == ["[]", *["user"] * 4]


def test_a_version_records_the_dataframe_that_it_was_trained_on(page, folder):
    [path] = weft.versions(folder / "serving/tickets")[1]["release"]["data"]
    tickets = pd.read_csv(folder / "tickets.csv")
    kept = tickets[tickets["text"].str.len() > 10]
    assert pq.read_table(path).to_pylist() == kept.to_dict("records")


def test_a_refusal_is_a_result_and_the_worker_is_kept(page, execute):
    def children():
        return psutil.Process(execute("").kernel).children()

    before = children()
    cell = execute("""
impossible = [{"examples": [{"text": "cat", "label": "tool"}]}]
refused = weft.run(spec, set={"train.seed": 1, "gate": impossible}, quiet=True)
print(refused.pushed, bool(refused.verdict), refused.details["steps"]["Trainer"]["cached"])
print(refused.verdict)
""")
    assert cell.printed.split()[:3] == ["None", "False", "True"], cell.error
    assert "✗" in cell.printed
    assert children() == before


def test_an_interrupt_stops_training_and_the_same_call_resumes_it(page, execute, folder):
    code = 'weft.run(spec, set={"train.epochs": 5000, "train.patience": 0})'
    first = execute(code, until="validation accuracy")
    assert first.error.startswith("KeyboardInterrupt")
    [step] = re.findall(r"stopped training after step ([\d,]+)", first.printed)
    assert all(map(toy.ends, first.family))
    second = execute(code, until="resuming")
    assert f"resuming after step {step}\n" in second.printed
    assert execute("print(model.predict('cat')['label'])").printed == "animal\n"
    assert len(weft.versions(folder / "serving/tickets")) == 3


@pytest.fixture(scope="module")
def model(page, folder):
    return weft.load(folder / "serving/tickets/1")


def test_every_kind_of_input_gets_the_answers_of_the_command(model, folder):
    rows = [{"id": row["id"], "Text": row["text"]} for row in toy.rows(70, seed=5)]
    rows[3]["Text"] = None
    toy.write_csv(folder / "new.csv", rows)
    printed = toy.command("weft", "predict", model.path, "new.csv", cwd=folder).stdout
    expected = [json.loads(line) for line in printed.splitlines()]
    outputs = [{name: own[name] for name in model.outputs} for own in expected]
    texts = [row["Text"] for row in rows]

    assert model.predict(rows) == expected
    numbered = [{"id": str(number)} | own for number, own in enumerate(outputs, 1)]
    assert model.predict(iter(texts)) == model.predict(np.array(texts)) == numbered
    assert pickle.loads(pickle.dumps(model)).predict(texts[0])["label"] == expected[0]["label"]
    index = pd.MultiIndex.from_arrays([["a"] * 70, [9, 2] * 35])
    frame = pd.DataFrame(rows, index=index).assign(other=object())
    for given in (frame, frame["Text"].astype("string")):
        answers = model.predict(given)
        assert answers.index.equals(index)
        assert answers.to_dict("records") == outputs
    assert (model.predict([]), list(model.predict(frame[:0]))) == ([], model.outputs)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (pd.DataFrame({"body": ["a"]}), "^the DataFrame: needs the columns: text. It has: body"),
        (pd.DataFrame({"text": ["a", ["b"]]}, [5, 7]), '^the DataFrame, index 7: "text" holds a'),
        ([{"text": "a"}, {"txt": "b"}], '^the input, index 1: "text" is missing'),
        (["a", ("b", "c")], "position 1: should be a text, or a dict"),
        (pathlib.Path("new.csv"), "For a file, use `predict_file`"),
    ],
)
def test_a_bad_row_is_named(model, inputs, message):
    with pytest.raises(weft.InputError, match=message):
        model.predict(inputs)


def test_explain_finds_the_word_that_decides(model):
    found = model.explain(pd.Series(["my old CRÈME is here"], ["a"]), method="integrated").loc["a"]
    strongest = max(found["tokens"], key=lambda token: token["saliency"])
    assert (found["explained"], strongest["text"]) == ("food", "CRÈME")
    with pytest.raises(weft.InputError, match='unknown method "magic"'):
        model.explain("cat", method="magic")
    with pytest.raises(weft.InputError, match="is a classify model"):
        model.embed("cat")


def test_vectors_are_those_of_the_command_and_give_the_models_scores(page, folder):
    papers = weft.load(folder / "serving/papers")
    rows = [{"id": "x", "abstract": "a red fox"}, {"id": "y", "abstract": "the old soup " * 6}]
    papers.embed_file(toy.write_csv(folder / "corpus.csv", rows), folder / "vectors.parquet")
    written = pq.read_table(folder / "vectors.parquet").to_pylist()
    windows = papers.embed_windows(rows)
    assert [own | {"vector": own["vector"].tolist()} for own in windows] == written
    assert len(written) > 2

    with pytest.warns(UserWarning, match="1 of 2 documents are longer than one window"):
        vectors = papers.embed(pd.DataFrame(rows))
    assert vectors.tolist() == [own["vector"] for own in written if own["window"] == 0]
    score = papers.predict({"query": "fox", "abstract": "a red fox"})["score"]
    assert vectors[0] @ papers.embed("fox", queries=True) == pytest.approx(score, abs=1e-4)
    assert papers.embed([]).shape == (0, vectors.shape[1])
    with pytest.raises(weft.InputError, match="Give dicts with the keys: query, abstract"):
        papers.predict(["fox"])


def test_a_replaced_folder_is_loaded_again(page, folder, tmp_path):
    def answer(version):
        return weft.load(folder / "serving/tickets" / version).predict("cat")

    assert answer("1") == answer("3") != answer("2")
    shutil.copytree(folder / "serving/tickets/1", tmp_path / "1")
    model = weft.load(tmp_path)
    assert model.predict("cat") == answer("1")
    shutil.copytree(folder / "serving/tickets/2", tmp_path / "1", dirs_exist_ok=True)
    assert model.predict("cat") == answer("2")
    shutil.rmtree(tmp_path / "1")
    with pytest.raises(weft.InputError, match="holds no model"):
        model.predict("cat")


def test_passing_over_a_damaged_version_is_warned_of(page, folder, tmp_path):
    for number in "12":
        shutil.copytree(folder / "serving/tickets" / number, tmp_path / number)
    (tmp_path / "2/variables/variables.index").write_bytes(b"damaged")
    with pytest.warns(UserWarning, match="version 2 is damaged") as warned:
        assert weft.load(tmp_path).version == 1
    (folder / "one.txt").write_text("cat\n")
    done = toy.command("weft", "predict", tmp_path, "one.txt", cwd=folder)
    assert done.stderr == f"Warning: {warned[0].message}\n"
    assert json.loads(done.stdout)["label"] == "animal"


def test_tensorflow_alone_gives_the_same_answer(model, folder):
    [code] = [code for code in cells("operations/serving.md") if "saved_model.load" in code]
    ours = "import sys; assert not {'weft', 'pipeline', 'schemas', 'trainer'} & set(sys.modules)"
    done = toy.command("python", "-c", code + ours, cwd=folder)
    assert done.returncode == 0, done.stderr
    label, probabilities = done.stdout.split(" ", 1)
    expected = model.predict("where is my card?")
    assert label == expected["label"]
    assert json.loads(probabilities) == pytest.approx(expected["probabilities"])
