"""Weft patches no library, and uses their private names only in `trainer/private_api.py`."""

import ast
import http.server
import tempfile
import threading

import apache_beam as beam
import kfp
import kfp_server_api
import pytest
import tensorflow as tf
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam

from components.base.runners import beam_options
from tests import toy
from trainer import private_api
from trainer.io.analysis import Analysis

PACKAGES = ("weft", "pipeline", "components", "trainer", "schemas")
PRODUCT = [path for name in PACKAGES for path in (toy.ROOT / name).rglob("*.py")]
NODES = {
    str(path.relative_to(toy.ROOT)): list(ast.walk(ast.parse(path.read_bytes())))
    for path in PRODUCT
}


def imported(nodes):
    """Yields the dotted path and the local name of everything that a file imports."""
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in node.names:
                yield package + name.name, name.asname or name.name.partition(".")[0]


def test_the_product_imports_no_mocking_library():
    banned = {"unittest", "mock", "pytest"}
    paths = [(file, path) for file, nodes in NODES.items() for path, _ in imported(nodes)]
    assert len(paths) > 1000
    assert [use for use in paths if use[1].partition(".")[0] in banned] == []


def test_the_product_assigns_to_no_attribute_of_tfx_beam_or_tensorflow():
    libraries, found = ("tfx", "apache_beam", "tensorflow", "keras"), []
    for file, nodes in NODES.items():
        theirs = {name for path, name in imported(nodes) if path.startswith(libraries)}
        for node in nodes:
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                found += [(file, node.lineno)] * (ast.unparse(node).split(".")[0] in theirs)
    assert found == []


def test_private_names_of_other_code_are_used_in_one_module():
    def defined(node):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return node.name
        if isinstance(getattr(node, "ctx", None), ast.Store):
            return getattr(node, "attr", None) or getattr(node, "id", None)
        return None

    ours = {defined(node) for nodes in NODES.values() for node in nodes}
    # The standard library documents these, in spite of their underscore.
    known = ours | {"_asdict", "_replace", "_fields", "_make", "_exit"}
    used = {
        (file, node.attr)
        for file, nodes in NODES.items()
        for node in nodes
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and not node.attr.endswith("__")
        and node.attr not in known
    }
    assert {file for file, _ in used} == {"trainer/private_api.py"}, used


def test_kubeflows_health_check_asks_once_and_shows_a_refusal():
    asked = []

    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(401)

    class Client(kfp.Client):
        def get_kfp_healthz(self):
            return private_api.kubeflow_health(self, timeout_seconds=30)

    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(kfp_server_api.ApiException, match="401"):
            Client(f"http://127.0.0.1:{server.server_port}")
    assert asked == ["/apis/v2beta1/healthz"]


def test_a_saved_model_that_tracks_transforms_graph_takes_its_vocabulary_along(tmp_path):
    def analyse(columns):
        return {"number": tft.compute_and_apply_vocabulary(columns["word"])}

    schema = tft.DatasetMetadata.from_feature_spec({"word": tf.io.FixedLenFeature([1], tf.string)})
    rows, graph = [{"word": [word]} for word in "aab"], str(tmp_path / "graph")
    with (
        tft_beam.Context(temp_dir=tempfile.mkdtemp(dir=tmp_path)),
        beam.Pipeline(argv=beam_options([])) as job,
    ):
        transform = (job | beam.Create(rows), schema) | tft_beam.AnalyzeDataset(analyse)
        _ = transform | tft_beam.WriteTransformFn(graph)

    loader, module = Analysis(graph).graph, tf.Module()
    module.transform = private_api.transform_trackable(loader)
    module.look_up = tf.function(
        lambda words: loader.apply_transform_model({"word": words})["number"],
        input_signature=[tf.TensorSpec([None, 1], tf.string)],
    )
    tf.saved_model.save(module, str(tmp_path / "export"))
    tf.io.gfile.rmtree(graph)
    loaded = tf.saved_model.load(str(tmp_path / "export"))
    assert loaded.look_up([["b"], ["a"], ["c"]]).numpy().tolist() == [[1], [0], [-1]]
