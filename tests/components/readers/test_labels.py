"""Labels in each spelling are read rightly, or get a message that names the key to set."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from components.readers.label_checks import check_labels
from components.readers.survey import Survey
from components.readers.table import Table
from schemas.errors import InputError
from schemas.sections.data import FileLayout
from schemas.tasks import ClassifyOptions
from tests import toy

MULTI = {"multi_label": True}


def surveyed(paths, task=None, **layout):
    """Returns each row's label or None, and the warnings. A fault is raised."""
    layout, roles = FileLayout(**layout), ClassifyOptions(**task or {}).chosen_roles
    survey, labels = Survey(), []
    for table in (Table(str(path), layout, roles) for path in paths):
        for row in table.rows():
            if row.fault and not row.is_unlabelled:
                raise InputError(table.problem(row))
            survey.add(table, row)
            labels.append(None if row.fault else row.values["label"].replace("\n", "+"))
    return labels, survey.warnings + check_labels(survey, layout, roles)


@pytest.fixture
def read(tmp_path):
    def read(cells, task=None, **layout):
        rows = [{"text": "a", "label": cell} for cell in cells]
        return surveyed([toy.write_jsonl(tmp_path / "a.jsonl", rows)], task, **layout)

    return read


SPELLINGS = [
    list,
    json.dumps,
    lambda bits: [bool(bit) for bit in bits],
    lambda bits: str([bool(bit) for bit in bits]),
    lambda bits: str([float(bit) for bit in bits]),
    lambda bits: str(tuple(bits)),
    lambda bits: f"[{' '.join(f'{bit}.' for bit in bits)}]",
    lambda bits: f"array({bits}, dtype=int32)",
    lambda bits: f"{{{','.join(map(str, bits))}}}",
    *(lambda bits, mark=mark: mark.join(map(str, bits)) for mark in [",", " ", ";", "|", "-", ""]),
]


@pytest.mark.parametrize("spell", SPELLINGS)
@pytest.mark.parametrize("width", [2, 3])
def test_a_vector_needs_names_and_is_then_read_by_position(read, spell, width):
    cells = [spell(bits[:width]) for bits in ([1, 0, 0], [0, 1, 0])]
    with pytest.raises(InputError, match=r"a\.jsonl:\d: .*a 0 or 1 for each.*data\.label_names"):
        read(cells, MULTI)
    names = ["x", "y", "z"][:width]
    assert read([*cells, spell([1] * width)], MULTI, label_names=names) == (
        ["x", "y", "+".join(names)],
        [],
    )
    assert read(cells, label_names=names) == (["x", "y"], [])
    with pytest.raises(InputError, match=r"data\.label_names"):
        read(cells, MULTI, label_names=["w", "x", "y", "z"])


@pytest.mark.parametrize(
    ("cells", "task", "layout", "labels"),
    [
        ([[0], [0, 1], [1]], MULTI, {}, ["0", "0+1", "1"]),
        (["(2, 5)", "(3,)", "array([4, 7])"], MULTI, {}, ["2+5", "3", "4+7"]),
        (["0,1", "2", 1], MULTI, {"label_names": ["x", "y", "z"]}, ["x+y", "z", "y"]),
        ([0, "1.0", "y"], None, {"label_names": ["x", "y"]}, ["x", "y", "y"]),
        ([{"x": 1, "y": 0}, "{'x': True, 'y': True}"], MULTI, {}, ["x", "x+y"]),
        (['{"choices": ["y", "x"]}', "x"], MULTI, {}, ["x+y", "x"]),
        ([["x"], "['y']", {"choices": ["x"]}], None, {}, ["x", "y", "x"]),
        (["[0, 1]", "[1, 5]"], None, {}, ["[0, 1]", "[1, 5]"]),
        (["C#", "C", "AC/DC", "good", "very good"], MULTI, {}, None),
        (["good", "very good", "bad", "very bad"], None, {}, None),
        (["-1", "1"], None, {}, None),
        (["-", "+"], None, {}, None),
        (["x#y", "x", "y"], MULTI | {"separators": "#"}, {}, ["x+y", "x", "y"]),
        (["x/y", "x", "y", "N/A"], MULTI, {"relabel": {"x/y": "x/y", "N/A": "N/A"}}, None),
        (["250.0", "250.00", "250"], None, {"label_decimals": "keep"}, None),
        (["250.0", "250.00"], None, {"label_decimals": "drop"}, ["250", "250"]),
        (["250.0", "250.00"], None, {"relabel": {"250.0": "x", "250.00": "y"}}, ["x", "y"]),
    ],
)
def test_labels_that_are_clear_are_read_without_a_word(read, cells, task, layout, labels):
    assert read(cells, task, **layout) == (labels or cells, [])


@pytest.mark.parametrize("mark", ["#", "/", " ", " + ", "、", "::"])
def test_labels_joined_by_another_character_are_named(read, mark):
    cells = ["x", "y", "z", f"x{mark}y", f"y{mark}z"]
    advice = f'task.separators: ",;|{mark.strip()[:1] or " "}"'
    with pytest.raises(InputError) as caught:
        read(cells, MULTI)
    assert advice in str(caught.value)
    [warning] = read(cells)[1]
    assert "a.jsonl:4" in warning
    assert "task.multi_label: true" in warning
    assert read(cells, MULTI | {"separators": mark})[0][3:] == ["x+y", "y+z"]


@pytest.mark.parametrize("marker", ["N/A", "nan", "NULL", "?", "-", "\\N", "<NA>"])
def test_a_value_for_no_label_stops_the_run_until_it_is_listed(read, marker):
    with pytest.raises(InputError, match=r'a\.jsonl:2: .* may mean "no label".*data\.no_label'):
        read(["x", marker, "y"])
    labels, [warning] = read(["x", marker, "y"], no_label=[marker])
    assert labels == ["x", None, "y"]
    assert warning.startswith("Left out 1 row without a label")


@pytest.mark.parametrize("marker", ["none", "Unknown", -1])
def test_a_value_that_may_be_a_label_gets_a_warning(read, marker):
    labels, [warning] = read([0, 1, marker])
    assert (labels[2], "data.no_label" in warning) == (str(marker), True)


def test_spellings_that_would_merge_are_named(tmp_path):
    def file(name, *cells):
        return toy.write_csv(tmp_path / name, [{"text": "a", "label": cell} for cell in cells])

    (numbers := tmp_path / "a.jsonl").write_text(
        '{"text": "a", "label": 250.0}\n{"text": "a", "label": 250.00}\n'
    )
    for paths in ([file("a.csv", "250.0"), file("b.csv", "250.00")], [numbers]):
        with pytest.raises(InputError, match=r'"250\.00" and the label "250\.0".*label_decimals'):
            surveyed(paths)
    with pytest.raises(InputError, match="label_decimals"):
        surveyed([file("a.csv", "250", "250.0", "401.9")])
    for cells in (["1", "1.0"], ["250.0", "401.9"]):
        assert "label_decimals" in surveyed([file("a.csv", *cells)])[1][0]
    assert surveyed([file("a.csv", "1", "2"), file("b.csv", "1.0")]) == (["1", "2", "1"], [])


def test_integer_classes_get_the_names_in_the_files_metadata(tmp_path):
    def file(cells, feature):
        features = {"text": {"_type": "Value"}, "label": feature}
        table = pa.table({"text": ["a"] * len(cells), "label": cells})
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        pq.write_table(table.replace_schema_metadata(metadata), tmp_path / "a.parquet")
        return [tmp_path / "a.parquet"]

    classes = {"_type": "ClassLabel", "names": ["neg", "pos"]}
    assert surveyed(file([1, 0, -1], classes))[0] == ["pos", "neg", None]
    assert surveyed(file([1, 0], classes), relabel={"0": "bad"})[0] == ["pos", "bad"]
    lists = file([[0, 1], [1]], {"_type": "Sequence", "feature": classes})
    assert surveyed(lists, MULTI)[0] == ["neg+pos", "pos"]
    with pytest.raises(InputError, match="the file names only the classes 0 to 1"):
        surveyed(file([2], classes))


def test_a_column_for_each_label(tmp_path):
    (path := tmp_path / "a.csv").write_text("text;Toxic;a, b\nt;1;0\nu;TRUE;x\nv;0,0;\nw;-1;-1\n")
    columns = {"label": ["toxic", "a, b"]}
    labels, _ = surveyed([path], MULTI, columns=columns, no_label=["-1"])
    assert labels == ["toxic", "a, b+toxic", "", None]
    with pytest.raises(InputError, match=r'a\.csv:5: .*"-1" under "Toxic".*data\.no_label'):
        surveyed([path], MULTI, columns=columns)
    with pytest.raises(InputError, match=r"a\.csv:3: .*task\.multi_label"):
        surveyed([path], columns=columns)
    with pytest.raises(InputError, match='no column "toxik"'):
        surveyed([path], MULTI, columns={"label": ["toxik"]})


def test_spans_are_not_taken_for_labels(read):
    with pytest.raises(InputError, match="marks spans"):
        read([[[0, 4, "PER"]]], MULTI)


def test_empty_texts_are_counted_and_named(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\na,x\n,y\n ,x\n")
    [warning] = surveyed([tmp_path / "a.csv"])[1]
    places = f"{tmp_path}/a.csv:3, {tmp_path}/a.csv:4"
    assert warning == f'"text" is an empty text in 2 of 3 rows: {places}'
