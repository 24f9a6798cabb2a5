"""Answers queries with sentence-transformers and an exact FAISS index, in the caller's process."""

import statistics
import time

import faiss
import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from turns import take_turns


def prepare(model: str, vectors: str, queries: list[str]):
    encoder, rows = SentenceTransformer(model, device="cpu"), np.load(vectors)
    index = faiss.IndexFlatIP(rows.shape[1])
    index.add(rows)

    def timed(texts: list[str]) -> tuple[float, list[list[int]]]:
        times, found = [], []
        for text in texts:
            started = time.perf_counter()
            vector = encoder.encode([text], show_progress_bar=False)
            found.append(index.search(vector, 10)[1][0].tolist())
            times.append(time.perf_counter() - started)
        return statistics.median(times), found

    def use(threads: int) -> float:
        torch.set_num_threads(threads)
        faiss.omp_set_num_threads(threads)
        return timed(queries[:15])[0]

    use(min({1, torch.get_num_threads()}, key=use))  # It takes its faster number of threads.
    return lambda: timed(queries)


take_turns(prepare)
