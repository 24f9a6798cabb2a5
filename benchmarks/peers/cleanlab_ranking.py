"""Prints the rows' order under each of cleanlab's scores, for a .npz of vectors and labels."""

import json
import sys

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

stored = np.load(sys.argv[1])
vectors, labels = stored["vectors"], stored["labels"]
model = LogisticRegression(C=10, max_iter=1000)
chances = cross_val_predict(model, vectors, labels, cv=5, method="predict_proba")
orders = {
    method: np.argsort(get_label_quality_scores(labels, chances, method=method)).tolist()
    for method in ("self_confidence", "normalized_margin")
}
print(json.dumps(orders))
