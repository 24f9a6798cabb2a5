"""Reads the label and the confidence of each row from a signature's outputs."""

from collections.abc import Mapping

import numpy as np


def main_answers(outputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns the outputs that have one value for each row.

    Those of the Classify and Regress methods get the names that they have in `serving_default`.
    """
    if outputs.keys() == {"classes", "scores"} and outputs["scores"].ndim == 2:
        classes, scores = outputs["classes"], outputs["scores"]
        if classes.shape != scores.shape or not scores.size:
            return {}
        rows, best = np.arange(len(scores)), scores.argmax(1)
        return {"label": classes[rows, best], "confidence": scores[rows, best]}
    named = {"score": outputs["outputs"]} if outputs.keys() == {"outputs"} else outputs
    return {name: values for name, values in named.items() if values.ndim == 1}
