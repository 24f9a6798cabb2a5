import concurrent.futures
import os

import pytest

from components import versions
from trainer import storage


def export(folder, content):
    (folder / "variables").mkdir(parents=True)
    (folder / "saved_model.pb").write_text("graph")
    (folder / "variables/data").write_text(content)
    return str(folder)


def test_numbers_rise_and_the_model_in_service_is_not_pushed_again(tmp_path):
    base = tmp_path / "serving"
    first, second = export(tmp_path / "a", "one"), export(tmp_path / "b", "two")
    assert versions.publish(first, str(base)) == (str(base / "1"), True)
    assert versions.publish(first, str(base)) == (str(base / "1"), False)
    (base / "1").rename(base / "9")
    (base / "notes").mkdir()
    assert versions.publish(second, str(base)) == (str(base / "10"), True)
    assert versions.publish(first, str(base)) == (str(base / "11"), True)


def test_a_failed_copy_leaves_nothing(tmp_path, monkeypatch):
    copy = storage.copy_file

    def until_the_disk_is_full(source, target):
        if source.endswith(".pb"):
            raise OSError("No space left on device")
        copy(source, target)

    monkeypatch.setattr(storage, "copy_file", until_the_disk_is_full)
    with pytest.raises(OSError, match="No space"):
        versions.publish(export(tmp_path / "a", "one"), str(tmp_path / "serving"))
    assert os.listdir(tmp_path / "serving") == []


def test_pushes_at_the_same_time_each_get_a_version(tmp_path):
    base = tmp_path / "serving"
    exports = [export(tmp_path / str(number), str(number)) for number in range(8)]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda folder: versions.publish(folder, str(base)), exports))
    contents = [(base / str(number) / "variables/data").read_text() for number in range(1, 9)]
    assert sorted(contents) == list("01234567")
