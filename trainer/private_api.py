"""The only place where Weft uses a private name of TFX, TensorFlow or Kubeflow.

Each function says why no public name will do. `tests/trainer/test_private_api.py` checks them on
both lines of TFX, and fails if a private name is used anywhere else.
"""

from typing import Any


def transform_trackable(loader: Any) -> Any:
    """Returns the object that owns the lookup tables and vocabulary files of Transform's graph.

    A SavedModel that calls the graph must track this very object, since a second
    `tf.saved_model.load` would create other tables. TensorFlow Transform exposes it only through
    `TransformFeaturesLayer`, a `tf.keras` layer, and which Keras that is depends on import order.

    Args:
        loader: A `SavedModelLoader` of TensorFlow Transform.
    """
    return loader._imported


def kubeflow_health(client: Any, timeout_seconds: float) -> Any:
    """Asks a `kfp.Client`'s server once for its health, and returns the answer.

    The client's public method retries five times and then hides the server's answer, such as a
    refused token, behind a timeout.
    """
    api = client._healthz_api
    # The two lines of TFX come with releases of kfp that name this method differently.
    ask = getattr(api, "healthz_service_get_healthz", None) or api.get_healthz
    return ask(_request_timeout=timeout_seconds)
