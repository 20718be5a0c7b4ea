"""Errors of a dense map against the true surfaces. Both are points [N, 3]."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.pose import best_rotation

WITHIN_M, REACH_M = 0.05, 10.0
_MOST_QUERIES = 200_000


def placed(points: Array, truth: Array, estimate: Array, scale: float) -> Array:
    """A map, moved as its poses [N, 4, 4] must be to fit the true ones. Axes settle a straight path's roll."""
    true_centre, centre = truth[:, :3, 3].mean(axis=0), estimate[:, :3, 3].mean(axis=0)
    source = np.r_[scale * (estimate[:, :3, 3] - centre), estimate[:, :3, :3].swapaxes(1, 2).reshape(-1, 3)]
    target = np.r_[truth[:, :3, 3] - true_centre, truth[:, :3, :3].swapaxes(1, 2).reshape(-1, 3)]
    return scale * (points - centre) @ best_rotation(source, target).T + true_centre


def evaluate_map(
    truth: Array, estimate: Array, within_m: float = WITHIN_M, path: Array | None = None, reach_m: float = REACH_M
) -> dict[str, float]:
    """With a `path` [N, 3], only points within its reach are scored, though any may be the nearest to them."""
    distances, rng = [], np.random.default_rng(0)
    for name, points, others in (("map", estimate, truth), ("true map", truth, estimate)):
        points = points[rng.permutation(len(points))[:_MOST_QUERIES]]
        if path is not None and not len(points := points[KDTree(path).query(points)[0] <= reach_m]):
            raise InputError(f"the {name} has no point within {reach_m:g} m of the path. Check its frame, or --reach.")
        distances.append(KDTree(others, balanced_tree=False, compact_nodes=False).query(points)[0])
    precision, recall = (100 * float(np.mean(each <= within_m)) for each in distances)
    return {
        "accuracy_m": float(distances[0].mean()),
        "completeness_m": float(distances[1].mean()),
        "precision_percent": precision,
        "recall_percent": recall,
        "f1_percent": 2 * precision * recall / (precision + recall or 1),
        "within_m": within_m,
    }
