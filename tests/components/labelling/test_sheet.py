"""Which rows can be suggested, and whether their sheet joins the training files."""

from types import SimpleNamespace

import numpy as np
import pytest

from components.inference.predictions import open_inputs
from components.labelling import shortlist
from components.labelling.labelled_rows import read_labelled
from components.labelling.sheet import Sheet
from components.writers.table import write_rows
from schemas import roles
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError
from schemas.sections.data import Data, FileLayout
from schemas.tasks import ClassifyOptions

COLUMNS = {"text": "Body", "label": "Team"}
INBOX = """\
id,Body,Team,channel
a,My card!,,mail
b,0.4 sure,,chat
c,0.9 sure,,mail
d,0.4 SURE,,mail
e,,,mail
f,0.5 sure,fees,mail
g,0.55 sure,,mail
"""


def suggested(folder, training, **layout):
    """Returns the sheet, the pool, and the sheet's two rows. A text starts with its probability."""
    (folder / "train.csv").write_text(training)
    (folder / "inbox.csv").write_text(INBOX)
    manifest = ExportManifest(
        task=ClassifyOptions(),
        inputs=[roles.TEXT],
        outputs=["label", "probabilities"],
        layout=FileLayout(columns=COLUMNS, **layout),
        vocabularies={"label": ["card", "fees"]},
    )

    def answer(columns):
        first = np.array([float(text.split()[0]) for text in columns["text"]])
        return {"probabilities": np.column_stack([first, 1 - first])}

    data = Data(train=str(folder / "train.csv"), columns=COLUMNS, **layout)
    sheet = Sheet(manifest, roles.LABEL, data)
    tables = open_inputs(str(folder / "inbox.csv"), manifest, manifest.layout)
    pool = shortlist.Pool(tables, manifest.inputs, sheet.label_column, sheet.known)
    chosen = shortlist.least_sure(SimpleNamespace(manifest=manifest, answer=answer), pool, 2, False)
    return sheet, pool, sheet.rows(chosen, tables)


def test_only_new_rows_are_suggested_and_the_least_sure_first(tmp_path):
    _, pool, rows = suggested(tmp_path, "Body,Team\nmy card,card\n")
    assert pool.counts == {"open": 3, "labelled": 2, "repeated": 1, "empty": 1}
    assert [row["Body"] for row in rows] == ["0.55 sure", "0.4 sure"]
    assert rows[1] == {
        "Body": "0.4 sure",
        "Team": "",
        "suggested_label": "fees",
        "confidence": 0.6,
        "source": "inbox.csv:3",
        "input_id": "b",
        "channel": "chat",
    }


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "training", ["Body,Team\nmy card,card\n", "id,Team,Body,weight\n1,card,my card,2\n"]
)
def test_a_filled_sheet_joins_the_training_file_and_is_not_overwritten(tmp_path, training, suffix):
    sheet, _, rows = suggested(tmp_path, training)
    path = str(tmp_path / f"next.{suffix}")
    write_rows(path, rows)
    sheet.check_output(path)
    sheet.check_joins(path, 2)
    assert sheet.warnings == []

    write_rows(path, [rows[0], rows[1] | {"Team": "fees"}])
    data = Data(train=[str(tmp_path / "train.csv"), path], columns=COLUMNS, no_label=[""])
    read, problems = read_labelled(data, ClassifyOptions().chosen_roles, roles.LABEL)
    assert [(row.texts["text"], row.label) for row in read] == [
        ("my card", "card"),
        ("0.4 sure", "fees"),
    ]
    assert not problems
    with pytest.raises(InputError, match="holds labels"):
        sheet.check_output(path)


def test_a_spec_that_could_not_read_the_sheet_gets_a_warning(tmp_path):
    sheet, _, rows = suggested(tmp_path, "my card,card\n", header=["Body", "Team"])
    write_rows(path := str(tmp_path / "next.csv"), rows)
    sheet.check_joins(path, 2)
    assert "data.header" in sheet.warnings[0]
