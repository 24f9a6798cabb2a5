"""A push or a rollback that a server with `--engine onnx` cannot follow says so."""

from pipeline.cli.rollback import rollback
from tests.fake_versions import export, push


def test_a_version_that_drops_the_onnx_model_gets_a_warning(tmp_path, capfd):
    base = tmp_path / "serving"
    pushes = [
        push(export(tmp_path / str(weights), weights, onnx=onnx), base).warnings
        for weights, onnx in enumerate([None, "int8", None, "int8", "float32"])
    ]
    assert list(map(len, pushes)) == [0, 0, 1, 0, 0]
    assert pushes[2][0].startswith("Version 3 has no ONNX model, unlike version 2.")
    rollback(str(base))
    assert "ONNX" not in capfd.readouterr().err
    rollback(str(base))
    assert "Warning: Version 7 has no ONNX model, unlike version 6." in capfd.readouterr().err
