import numpy as np

from scsemigcn_scanpy._embed.correction import correct_batches
from scsemigcn_scanpy._embed.projection import unit_length
from scsemigcn_scanpy._linalg.run import Run


def test_a_batch_moves_as_far_as_its_labels_agree():
    random, kind, batch = np.random.default_rng(0), np.arange(600) % 3, np.repeat([0, 1], 300)
    points = np.eye(10)[kind] + 0.4 * np.eye(10)[5 + batch] + random.normal(0, 0.1, (600, 10))
    points = unit_length(points).astype(np.float32)

    def gap(cells):
        return np.linalg.norm(cells[:300].mean(0) - cells[300:].mean(0))

    def left(codes):
        return gap(correct_batches(points, batch, Run(), codes)) / gap(points)

    assert left(kind) < 0.1
    assert 0.35 < left(2 * kind + random.integers(2, size=600)) < 0.65
    assert left(kind + 3 * batch) > 0.95
