"""The server as curl and the stock gRPC stubs see it."""

import gzip
import math
import socket

import grpc
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import struct_pb2
from grpc import StatusCode
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    model_management_pb2,
    predict_pb2,
    regression_pb2,
)

from schemas.artifacts.manifests import ExportManifest
from schemas.tasks.classify import ClassifyOptions
from tests import served
from tests.served import curl
from trainer.io import storage

MIB = 1 << 20
CLASSIFY, REGRESS = "tensorflow/serving/classify", "tensorflow/serving/regress"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    base = tmp_path_factory.mktemp("protocols") / "toy"
    served.save(base / "7", scale=0.1)
    fields = {"task": ClassifyOptions(), "inputs": [], "outputs": [], "layout": {}}
    manifest = ExportManifest(**fields, vocabularies={"label": served.LABELS})
    storage.write_manifest(str(base / "7"), manifest)
    with served.running(base) as server:
        yield server


def test_status_has_the_stock_shape(server):
    health = {"error_code": "OK", "error_message": ""}
    expected = {"model_version_status": [{"version": "7", "state": "AVAILABLE", "status": health}]}
    assert curl(server.url) == curl(f"{server.url}/versions/7") == (200, expected)


def test_metadata_has_the_stock_shape(server):
    _, answer = curl(f"{server.url}/metadata")
    assert answer["model_spec"] == {"name": "toy", "signature_name": "", "version": "7"}
    [(key, signatures)] = answer["metadata"]["signature_def"].items()
    assert key == "signature_def"
    assert answer["metadata"]["labels"] == served.LABELS
    assert signatures["serving_default"]["inputs"]["text"] == {
        "dtype": "DT_STRING",
        "tensor_shape": {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False},
        "name": "serving_default_text:0",
    }
    assert [signatures[name]["method_name"] for name in ("classify", "regress")] == [
        CLASSIFY,
        REGRESS,
    ]


ROWS = [
    {"score": 0.1, "probabilities": [0.5, 0.5], "upper": "A"},
    {"score": 0.3, "probabilities": [0.75, 0.25], "upper": "Bé"},
]
COLUMNS = {key: [row[key] for row in ROWS] for key in ROWS[0]}
CLASSES = [[["long", 0.5], ["short", 0.5]], [["long", 0.75], ["short", 0.25]]]


def named(signature, **fields):
    return {"signature_name": signature, **fields}


@pytest.mark.parametrize(
    ("action", "body", "expected"),
    [
        (":predict", {"instances": ["a", "bé"]}, {"predictions": ROWS}),
        (":predict", {"instances": [{"text": "a"}, {"text": "bé"}]}, {"predictions": ROWS}),
        ("/versions/7:predict", {"instances": [{"b64": "YQ=="}, "bé"]}, {"predictions": ROWS}),
        (":predict", {"inputs": ["a", "bé"]}, {"outputs": COLUMNS}),
        (":predict", {"inputs": {"text": ["a", "bé"], "id": [1, 2]}}, {"outputs": COLUMNS}),
        (":predict", {"inputs": []}, {"outputs": {key: [] for key in COLUMNS}}),
        (
            ":predict",
            named("grid", instances=[{"count": 4, "weight": 2.5}, {"weight": 1, "count": 0}]),
            {"predictions": [[[10, 11], [12, 13]], [[0, 1], [2, 3]]]},
        ),
        (":predict", named("echo", inputs=[{"b64": "/wA"}]), {"outputs": [{"b64": "/wA="}]}),
        (":predict", named("inverse", inputs=[0, math.inf]), {"outputs": [math.inf, 0.0]}),
        (":predict", named("words", inputs=["a b", "c"]), {"outputs": [["a", "b"], ["c", ""]]}),
        (
            ":predict",
            named("labelled", inputs=["a"]),
            {"outputs": {"text": ["a"], "all": served.LABELS}},
        ),
        (
            ":classify",
            named("classify", examples=[{"text": "a"}, {"text": ["bé"], "n": [1, True]}]),
            {"results": CLASSES},
        ),
        (
            ":regress",
            named("regress", context={"text": "bé"}, examples=[{"text": "a"}, {}]),
            {"results": [0.1, 0.3]},
        ),
    ],
)
def test_rest_answers(server, action, body, expected):
    assert curl(server.url + action, body) == (200, expected)


def test_the_largest_request_is_answered_in_order(server):
    texts = [f"T{number}" for number in range(1024)]
    assert curl(f"{server.url}:predict", {"inputs": texts})[1]["outputs"]["upper"] == texts


@pytest.mark.parametrize(
    ("action", "body", "status", "said"),
    [
        ("s", None, 404, 'no model "toys". This server has "toy"'),
        ("/versions/6", None, 404, "no version 6"),
        (f"/versions/{2**63 - 1}", None, 404, f"no version {2**63 - 1}"),
        (f"/versions/{2**63}", None, 400, "number is at most"),
        ("/versions/6:predict", {"instances": ["a"]}, 404, "not in service; 7 is"),
        ("/labels/stable:predict", {"instances": ["a"]}, 400, 'label "stable"'),
        (":predict", None, 400, "POST /v1/models/toy:predict"),
        (":guess", {}, 400, "Nothing answers POST"),
        (":predict", b"", 400, "not JSON"),
        (":predict", b'{"instances": ["\xff"]}', 400, "not JSON in UTF-8"),
        pytest.param(":predict", b"[" * 200_000, 400, "not JSON", id="deep"),
        (":predict", ["a"], 400, "JSON object"),
        (":predict", {"instances": ["a"], "inputs": ["a"]}, 400, "exactly one"),
        (":predict", {"instances": []}, 400, "at least one row"),
        (":predict", {"instances": [{"txt": "a"}]}, 400, "inputs: text. The request has: txt"),
        (":predict", {"instances": [{"text": "a"}, "b"]}, 400, "all instances"),
        (":predict", {"instances": ["a", None]}, 400, "type string, not null"),
        (":predict", {"instances": [["a"], ["b"]]}, 400, "shape [any]. It has [2, 1]"),
        (":predict", {"instances": [["a"], []]}, 400, "differ in length"),
        (":predict", {"inputs": "a"}, 400, "shape [any]. It has []"),
        (":predict", {"instances": [{"b64": "?"}]}, 400, "cannot be read"),
        (":predict", {"instances": ["\ud800"]}, 400, "cannot be read"),
        (":predict", {"instances": ["poison"]}, 400, "poisoned"),
        (":predict", {"instances": ["a"] * 1025}, 400, "limit is 1,024"),
        (":predict", named("words", inputs=["a"] * 65), 400, "limit is 64"),
        (":predict", named("gird", inputs=[]), 400, 'Did you mean "grid"?'),
        (":predict", named(1, inputs=[]), 400, "must be a string"),
        (":predict", named("grid", instances=[1]), 400, "takes the inputs: count, weight"),
        (":predict", named("grid", inputs={"count": [1, 2], "weight": [1]}), 400, "equally many"),
        (":predict", named("grid", inputs={"count": [1.5], "weight": [1]}), 400, "not 1.5"),
        (":predict", named("grid", inputs={"count": [2**31], "weight": [1]}), 400, "out of range"),
        (":predict", named("inverse", inputs=[True]), 400, "not true"),
        (":predict", named("labelled", instances=["a"]), 400, 'ask with "inputs"'),
        (":classify", {"examples": [{"text": "a"}]}, 400, 'Set signature_name to "classify"'),
        (":regress", named("classify", examples=[{}]), 400, 'Set signature_name to "regress"'),
        (":classify", named("classify", examples=[{}]), 400, "Feature: text"),
        (":classify", named("classify", examples=["a"]), 400, "JSON object"),
        (":classify", named("classify", examples=[{"n": [1, 1.5]}]), 400, "only strings"),
        (":classify", named("classify", examples=[{"n": 2**64}]), 400, "does not fit"),
        (
            ":regress",
            named("regress", context={"text": "a" * MIB}, examples=[{}] * 1000),
            400,
            "more than 4 MiB",
        ),
    ],
)
def test_rest_errors_have_the_stock_shape_and_name_the_cause(server, action, body, status, said):
    code, answer = curl(server.url + action, body)
    assert (code, list(answer)) == (status, ["error"])
    assert said in answer["error"]
    assert ".py" not in answer["error"]
    assert server.events == []


def test_an_oversized_body_is_refused_however_it_is_sent(server):
    body = b'{"instances": ["' + b"a" * 4 * MIB + b'"]}'
    for sent, header in [
        (body, "X-Plain: 1"),
        (body, "Transfer-Encoding: chunked"),
        (gzip.compress(body), "Content-Encoding: gzip"),
    ]:
        status, answer = curl(f"{server.url}:predict", sent, "-H", header)
        assert (status, "4 MiB" in answer["error"]) == (413, True)


def test_an_oversized_body_is_refused_before_it_is_sent(server):
    host, port = server.root.split(":")
    with socket.create_connection((host, int(port)), timeout=30) as client:
        head = f"POST /v1/models/toy:predict HTTP/1.1\r\nHost: x\r\nContent-Length: {1 << 30}"
        client.sendall(head.encode() + b"\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 413"


def spec(signature="", **fields):
    return {"name": "toy", "signature_name": signature, **fields}


def predict(model_spec=None, output_filter=(), **inputs):
    protos = {
        name: values if hasattr(values, "tensor_shape") else tf.make_tensor_proto(values)
        for name, values in inputs.items()
    }
    return predict_pb2.PredictRequest(
        model_spec=model_spec or spec(), inputs=protos, output_filter=output_filter
    )


def examples(*texts):
    rows = [tf.train.Example() for _ in texts]
    for row, text in zip(rows, texts, strict=True):
        row.features.feature["text"].bytes_list.value.append(text)
    return {"example_list": {"examples": rows}}


def test_grpc_predict_fills_the_typed_fields(server):
    response = server.predictions.Predict(predict(text=["a", "bé"]))
    answered = response.model_spec
    assert (answered.name, answered.version.value) == ("toy", 7)
    assert answered.signature_name == "serving_default"
    assert response.outputs["probabilities"].float_val == [0.5, 0.5, 0.75, 0.25]
    assert response.outputs["upper"].string_val == [b"A", "Bé".encode()]

    cells = server.predictions.Predict(predict(spec("grid"), count=[4], weight=[2.5]))
    assert cells.outputs["cells"].int_val == [10, 11, 12, 13]
    assert tf.make_ndarray(cells.outputs["cells"]).shape == (1, 2, 2)
    filtered = server.predictions.Predict(predict(output_filter=["score"], text=["a"]))
    assert list(filtered.outputs) == ["score"]


def test_grpc_classify_regress_and_multi_inference_agree(server):
    given = examples(b"a", b"bcd")
    classified = server.predictions.Classify(
        classification_pb2.ClassificationRequest(model_spec=spec("classify"), input=given)
    ).result
    regressed = server.predictions.Regress(
        regression_pb2.RegressionRequest(model_spec=spec("regress"), input=given)
    ).result
    assert [[[c.label, c.score] for c in r.classes] for r in classified.classifications] == CLASSES
    np.testing.assert_allclose([row.value for row in regressed.regressions], [0.1, 0.3], 1e-6)

    tasks = [
        {"model_spec": spec("regress"), "method_name": REGRESS},
        {"model_spec": spec("classify"), "method_name": CLASSIFY},
    ]
    first, second = server.predictions.MultiInference(
        inference_pb2.MultiInferenceRequest(tasks=tasks, input=given)
    ).results
    assert (first.regression_result, second.classification_result) == (regressed, classified)
    assert second.model_spec.signature_name == "classify"


def test_grpc_metadata_and_status(server):
    request = get_model_metadata_pb2.GetModelMetadataRequest(
        model_spec=spec(), metadata_field=["signature_def"]
    )
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert server.predictions.GetModelMetadata(request).metadata["signature_def"].Unpack(signatures)
    request.metadata_field[:], labels = ["labels"], struct_pb2.ListValue()
    assert server.predictions.GetModelMetadata(request).metadata["labels"].Unpack(labels)
    assert list(labels) == served.LABELS
    assert sorted(signatures.signature_def["grid"].inputs) == ["count", "weight"]

    request = get_model_status_pb2.GetModelStatusRequest(model_spec=spec())
    [status] = server.models.GetModelStatus(request).model_version_status
    assert (status.version, status.state) == (7, status.AVAILABLE)


def shaped(value, *shape):
    """Returns a tensor proto with a single value, which is repeated to fill its shape."""
    proto = tf.make_tensor_proto(value)
    for size in shape:
        proto.tensor_shape.dim.add(size=size)
    return proto


def multi(*tasks):
    listed = [{"model_spec": spec(name), "method_name": method} for name, method in tasks]
    return inference_pb2.MultiInferenceRequest(tasks=listed, input=examples(b"a"))


TOO_FEW = tf.make_tensor_proto(np.ones(2, np.float32))
TOO_FEW.tensor_shape.dim[0].size = 3
INVALID = StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize(
    ("method", "request_", "code", "said"),
    [
        ("Predict", predict_pb2.PredictRequest(), INVALID, "names no model"),
        ("Predict", predict({"name": "é"}, text=["a"]), StatusCode.NOT_FOUND, '"é"'),
        ("Predict", predict(spec(version={"value": 0})), StatusCode.NOT_FOUND, "Version 0"),
        ("Predict", predict(spec("none")), StatusCode.FAILED_PRECONDITION, "unknown signature"),
        ("Predict", predict(txt=["a"]), INVALID, "takes the inputs: text"),
        ("Predict", predict(text=[1.0]), INVALID, "type string"),
        ("Predict", predict(text=["poison"]), INVALID, "poisoned"),
        ("Predict", predict(None, ["scor"], text=["a"]), INVALID, 'Did you mean "score"'),
        ("Predict", predict(None, ["score"] * 2, text=["a"]), INVALID, "twice"),
        ("Predict", predict(text=["a" * 5 * MIB]), StatusCode.RESOURCE_EXHAUSTED, ""),
        ("Predict", predict(text=shaped("a", 10**12)), INVALID, "limit is 1,024"),
        ("Predict", predict(text=shaped("a", 1, 10**12)), INVALID, "4 MiB"),
        ("Predict", predict(text=shaped("a", 0, 10**12)), INVALID, "shape"),
        ("Predict", predict(text=shaped("a" * MIB, 1000)), INVALID, "4 MiB"),
        ("Predict", predict(text=shaped("a", -2)), INVALID, "negative size"),
        ("Predict", predict(spec("inverse"), x=shaped([1.0, 2.0], 3)), INVALID, "shape [any]"),
        ("Predict", predict(spec("inverse"), x=TOO_FEW), INVALID, "do not fit"),
        ("Regress", regression_pb2.RegressionRequest(model_spec=spec("regress")), INVALID, "no ex"),
        ("MultiInference", multi(), INVALID, "no tasks"),
        ("MultiInference", multi(*[("regress", REGRESS)] * 2), INVALID, "same signature"),
        ("MultiInference", multi(("regress", "guess")), StatusCode.UNIMPLEMENTED, "guess"),
        ("GetModelMetadata", get_model_metadata_pb2.GetModelMetadataRequest(), INVALID, "field"),
    ],
)
def test_grpc_errors(server, method, request_, code, said):
    with pytest.raises(grpc.RpcError) as caught:
        getattr(server.predictions, method)(request_, timeout=60)
    assert caught.value.code() == code
    assert said in caught.value.details()


def test_a_client_cannot_have_another_folder_loaded(server):
    with pytest.raises(grpc.RpcError) as caught:
        server.models.HandleReloadConfigRequest(model_management_pb2.ReloadConfigRequest())
    assert caught.value.code() == StatusCode.UNIMPLEMENTED


def test_other_requests_do_not_affect_an_output_of_variable_width(server):
    asked = [predict(spec("words"), text=["a " * count]) for count in range(1, 40)]
    futures = [server.predictions.Predict.future(request) for request in asked]
    widths = [len(future.result().outputs["words"].string_val) for future in futures]
    assert widths == list(range(1, 40))
