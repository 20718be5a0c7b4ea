import numpy as np
import pytest
import synthetic

from streamrig_ros.evaluation.metrics import KITTI_LENGTHS_M, ate, drift
from streamrig_ros.evaluation.paper import PROTOCOLS, Run, Sequence, bridged, kitti360_row, nclt_row
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.pose import Pose

VECTORS = np.load(synthetic.REFERENCE / "backend_vectors.npz")
TRUTH, ESTIMATE = VECTORS["metrics/truth"], VECTORS["metrics/estimate"]


def check(ours, expected):
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-8)


def figures(found):
    return found.percent, found.deg_per_100m, found.segments


def test_drift_by_length_equals_the_papers_code():
    check([figures(drift(TRUTH, ESTIMATE, [length])) for length in KITTI_LENGTHS_M], VECTORS["metrics/per_length"])


def test_nclts_protocol_equals_the_papers_code():
    row = nclt_row(TRUTH, ESTIMATE, VECTORS["metrics/stamps_ms"])
    check((*figures(row.drift), row.ate_m), VECTORS["metrics/nclt"][:4])
    hops = np.flatnonzero(np.diff(VECTORS["metrics/stamps_ms"]) > 1000) + 1
    check(ate(TRUTH, bridged(TRUTH, ESTIMATE, hops), fit_scale=True)[0], VECTORS["metrics/nclt"][4])


def test_kitti360s_protocol_equals_the_papers_code():
    drives = {}
    for drive, first, end in VECTORS["metrics/runs"].astype(int):
        drives.setdefault(drive, []).append(Run(TRUTH[first:end], TRUTH[first:end], ESTIMATE[first:end]))
    row = kitti360_row(list(drives.values()))
    check((*figures(row.drift), row.ate_m), VECTORS["metrics/kitti360"])


def test_a_straight_path_is_aligned_by_its_first_pose():
    truth = np.array([Pose(t=np.array([0, 0, float(z)])).matrix for z in range(3)])
    assert nclt_row(truth, truth * [1, 1, 1, 2] / [[1], [1], [1], [2]], np.arange(3)).ate_m == pytest.approx(
        np.sqrt(5 / 3)
    )


def test_kitti360_scores_only_long_stretches_each_on_its_own():
    frames = [*range(400), *range(410, 500), *range(510, 900)]
    truth = Trajectory([i * 10**8 for i in frames], [Pose.exp(np.array([0, 0, 1, 0, 0.002, 0]) * i) for i in frames])
    # Right within the long stretches, wherever they start, and wrong within the short one.
    poses = [
        Pose(t=np.full(3, 50.0 * (i > 500))) @ pose if not 400 < i < 500 else Pose()
        for i, pose in zip(frames, truth.poses, strict=True)
    ]
    drive = Sequence(Trajectory(truth.stamps_ns[::3], poses[::3]), dict.fromkeys(PROTOCOLS["kitti360"].labels, truth))
    row = PROTOCOLS["kitti360"].score([drive])["ours"]
    assert row.drift.segments > 30 and max(row.drift.percent, row.ate_m) < 1e-6
