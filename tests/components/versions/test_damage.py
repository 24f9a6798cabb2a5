"""The commands, the gate and the server agree about a damaged version."""

import asyncio
import shutil

import pytest

from components.evaluation.scorer.baseline import find_baseline
from components.serving.watcher import Watcher
from components.versions import store
from components.versions.listing import list_versions
from components.versions.publishing import roll_back
from pipeline.cli.versions import versions
from schemas.artifacts.manifests import ExportManifest
from schemas.artifacts.release import WARMUP_FILE, Release
from schemas.errors import InputError
from tests import fake_versions
from tests.fake_versions import VARIABLES, as_first_released, refusal
from trainer.io.exported import Exported

SERVED_FILES = [VARIABLES, "variables/variables.index", "saved_model.pb", "assets/label"]
HARMS = {
    "overwritten": lambda path: path.write_bytes(b"\xff" * 16 + path.read_bytes()[16:]),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:2]),
    "missing": lambda path: path.unlink(),
}
each_harm = pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)


def served(base):
    watcher = Watcher(str(base), "toy", lambda _: None)
    asyncio.run(watcher.start())
    return watcher.current.number


def listed(base):
    return [item["version"] for item in list_versions(str(base)) if item["in_service"]]


@each_harm
@pytest.mark.parametrize("name", SERVED_FILES)
def test_all_pass_over_a_damaged_model_and_name_the_file(run, base, name, harm, caplog, tmp_path):
    run(1, 0.5), run(2, 0.9)
    harm(base / "2" / name)
    assert listed(base) == [served(base)] == [1]
    assert name in list_versions(str(base))[1]["damage"]
    assert store.find_export(str(base))[0] == str(base / "1")
    assert f"version 1 is in service, and version 2 is damaged: {name}" in caplog.text
    for refused in (lambda: store.find_export(str(base / "2")), lambda: roll_back(str(base), 2)):
        with pytest.raises(InputError, match=f"is damaged: {name}"):
            refused()

    candidate = fake_versions.export(tmp_path / "candidate", 3)
    assert find_baseline(str(base), candidate).folder == str(base / "1")
    assert "Its recorded accuracy is 0.9000, and this model's is 0.7000" in refusal(run(3, 0.7))
    assert run(2, 0.9)[:2] == (str(base / "3"), True)


@each_harm
@pytest.mark.parametrize("name", [*SERVED_FILES, ExportManifest.file_name, Release.file_name])
def test_all_agree_on_a_version_of_the_first_release(run, base, name, harm):
    run(1, 0.5), run(2, 0.9)
    as_first_released(base)
    harm(base / "2" / name)
    assert listed(base) == [served(base)]
    if (name, harm) != (Release.file_name, HARMS["missing"]):
        assert "damaged" in refusal(run(3, 0.7))
    assert roll_back(str(base), None) == (str(base / "3"), 1)


@each_harm
def test_a_version_with_a_damaged_manifest_is_served_but_cannot_be_used(run, base, harm):
    run(1), run(2)
    harm(base / "2" / ExportManifest.file_name)
    assert listed(base) == [served(base)] == [2]
    with pytest.raises(InputError, match=r"version 2 is in service.*weft\.json.*weft rollback"):
        store.find_export(str(base))
    assert "is damaged: assets.extra/weft.json" in refusal(run(3))


@each_harm
@pytest.mark.parametrize("name", SERVED_FILES)
def test_with_its_only_version_damaged_a_folder_takes_only_that_model(run, base, name, harm):
    run(1)
    harm(base / "1" / name)
    assert listed(base) == []
    for refused in (served, store.find_export):
        with pytest.raises(InputError, match="holds no version that loads"):
            refused(str(base))
    assert f"is damaged: {name}" in refusal(run(2))
    assert run(1).is_new


def test_nothing_falls_back_to_a_withdrawn_version(run, base):
    run(1), run(2), roll_back(str(base), None)
    (base / "3" / VARIABLES).unlink()
    assert listed(base) == [served(base)] == [1]
    assert roll_back(str(base), None) == (str(base / "4"), 1)


def test_a_default_rollback_passes_over_damage(run, base):
    run(1), run(2), run(3), run(4)
    for number in "34":
        (base / number / VARIABLES).unlink()
    assert roll_back(str(base), None) == (str(base / "5"), 2)


def test_a_corrupt_warm_up_keeps_a_version_out_and_an_added_file_does_not(run, base):
    run(1), run(2)
    (base / "1/assets.extra/card.md").write_text("notes")
    (base / "2" / WARMUP_FILE).write_text("this is no file of records")
    for _ in range(2):
        assert listed(base) == [served(base)] == [1]
        assert list_versions(str(base))[0]["is_whole"]
        as_first_released(base)


def test_the_listing_names_the_cause_and_the_remedy(run, base, capsys):
    run(1), run(2)
    HARMS["overwritten"](base / "2" / VARIABLES)
    versions(str(base))
    _, first, second, cause = capsys.readouterr().out.splitlines()
    assert ("in service" in first, "damaged" in second) == (True, True)
    assert f"{VARIABLES} has changed since it was pushed. Restore its files, or go back" in cause


def test_an_export_without_checksums_that_does_not_load_is_an_input_error(tmp_path):
    folder = fake_versions.export(tmp_path / "export", 1)
    HARMS["overwritten"](tmp_path / "export" / VARIABLES)
    with pytest.raises(InputError, match=r"export: does not load: .+ Restore its files"):
        Exported(folder)


def test_a_folder_moved_to_a_path_that_is_a_pattern_is_explained(run, base):
    run(1)
    with pytest.raises(InputError, match=r"reads the `\[old\]` in this path as a pattern"):
        store.find_export(shutil.move(str(base), f"{base}[old]"))
