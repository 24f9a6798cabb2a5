"""Metrics for one label a row. Every row counts once, whatever its weight in training."""

import numpy as np
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from trainer.metrics.base import Arrays

UNSEEN = -1
"""The id of a label that no training row has. Such a row is always answered wrongly."""

_LEAST_PROBABILITY = 1e-7


class ClassificationMetrics:
    def observe(self, targets: Arrays, answers: Arrays) -> np.ndarray:
        return np.column_stack([targets["label"], answers["probabilities"]]).astype(np.float32)

    def measure(self, observations: np.ndarray) -> dict[str, float]:
        labels, probabilities = observations[:, 0].astype(int), observations[:, 1:]
        predicted = probabilities.argmax(1)
        present = np.unique(labels)
        precision, recall, f1, _ = precision_recall_fscore_support(
            labels, predicted, labels=present, average="macro", zero_division=0
        )
        of_label = np.where(labels == UNSEEN, 0, probabilities[np.arange(len(labels)), labels])
        metrics = {
            "accuracy": np.mean(predicted == labels),
            "f1_macro": f1,
            "precision_macro": precision,
            "recall_macro": recall,
            "log_loss": -np.log(np.maximum(of_label, _LEAST_PROBABILITY)).mean(),
        }
        if not np.isfinite(probabilities).all():
            return dict.fromkeys([*metrics, "auc"], np.nan)
        ranked = present[present != UNSEEN] if len(present) > 1 else []
        areas = [roc_auc_score(labels == label, probabilities[:, label]) for label in ranked]
        metrics["auc"] = np.mean(areas) if areas else np.nan
        return {name: float(value) for name, value in metrics.items()}
