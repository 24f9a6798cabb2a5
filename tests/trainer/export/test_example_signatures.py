import shutil

import pytest
import tensorflow as tf

from tests import served
from trainer.export.example_signatures import example_signatures, name_methods
from trainer.io.digests import digest_files


@pytest.mark.parametrize(
    ("shapes", "labels", "expected"),
    [
        ({"probabilities": [1, 2]}, ["a", "b"], ["classify"]),
        ({"probabilities": [1, 2]}, None, []),
        ({"probabilities": [1, 5, 2]}, ["a", "b"], []),
        ({"score": [1]}, ["a", "b"], ["regress"]),
        ({"score": [1, 2]}, None, []),
    ],
)
def test_an_export_gets_the_signatures_that_fit_its_outputs(shapes, labels, expected):
    outputs = {name: tf.zeros(shape) for name, shape in shapes.items()}
    assert list(example_signatures(lambda _: outputs, outputs, labels)) == expected


def test_exports_that_differ_only_in_the_fingerprint_end_up_equal(tmp_path):
    first = served.save(tmp_path / "first")
    digests = set()
    for folder in (first, shutil.copytree(first, tmp_path / "second")):
        (folder / "fingerprint.pb").write_text(folder.name)
        name_methods(str(folder), ["serving_default", "classify", "regress"])
        digests.add(digest_files(sorted(str(path) for path in folder.rglob("*.*"))))
    assert len(digests) == 1
