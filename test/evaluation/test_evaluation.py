import contextlib
import itertools

import numpy as np
import pytest
import synthetic
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_pose, poses

from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.metrics import KITTI_LENGTHS_M, ate, drift, evaluate
from streamrig_ros.evaluation.trajectory import TUM_HEADER, Trajectory, read_trajectory, read_tum, tum_line
from streamrig_ros.geometry.pose import Pose

HELIX = Trajectory(
    [i * 10**8 for i in range(300)], [Pose.exp(np.array([0.1, 0, 0.01, 0, 0, 0.01]) * i) for i in range(300)]
)


def test_drift_and_ate_equal_the_papers_code():
    vectors = np.load(synthetic.REFERENCE / "backend_vectors.npz")
    pair = vectors["metrics/truth"], vectors["metrics/estimate"]
    found = drift(*pair, KITTI_LENGTHS_M)
    ours = found.percent, found.deg_per_100m, found.segments, ate(*pair)[0], ate(*pair, fit_scale=True)[0]
    np.testing.assert_allclose(ours, vectors["metrics/plain"], rtol=0, atol=1e-8)


@given(poses)
def test_errors_ignore_the_world_frame_and_scale_is_fitted_only_on_request(T):
    estimate = Trajectory(HELIX.stamps_ns[::7], [T @ Pose(pose.R, 1.1 * pose.t) for pose in HELIX.poses[::7]])
    plain, fitted = evaluate(HELIX, estimate), evaluate(HELIX, estimate, fit_scale=True)
    assert plain["ate_m"] > 0.5 and plain["drift_percent"] == pytest.approx(10, abs=1)
    assert max(fitted["ate_m"], fitted["end_m"], fitted["drift_percent"]) < 1e-6 and fitted["scale"] == pytest.approx(
        1 / 1.1
    )


def test_truth_is_interpolated_but_not_across_gaps_or_past_its_ends():
    keep = [*range(0, 100, 2), *range(200, 290, 2)]
    figures = evaluate(Trajectory([HELIX.stamps_ns[i] for i in keep], [HELIX.poses[i] for i in keep]), HELIX)
    assert figures["poses"] == 99 + 89 and figures["ate_m"] < 1e-3
    with pytest.raises(InputError, match="one clock"):
        evaluate(HELIX, Trajectory([stamp + 10**12 for stamp in HELIX.stamps_ns], HELIX.poses))


@given(st.integers(0, 2**62), poses)
def test_a_line_keeps_the_stamp_to_the_nanosecond(tmp_path_factory, stamp_ns, pose):
    path = tmp_path_factory.getbasetemp() / "line.tum"
    path.write_text(TUM_HEADER + tum_line(stamp_ns, pose))
    assert read_tum(path).stamps_ns == [stamp_ns]
    assert_same_pose(read_tum(path).poses[0], pose, atol=1e-8)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff1.5\t1 2 3 0 0 0 1\r\n\r\n",
        "t,x,y,z,qx,qy,qz,qw\n1.5e0, 1, 2, 3, 0, 0, 0, 1",
        '"1.5";1;2;3;0;0;0;1; # end\n;;;',
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "t").write_bytes(text.encode())
    read = read_tum(tmp_path / "t")
    assert read.stamps_ns == [1_500_000_000] and read.poses[0].t.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "line",
    [
        "1 2 3",
        "1,5 1 2 3 0 0 0 1",
        "1,5;0,0;0,0;0,1;0,0;0,0;0,0;1,0",
        "x,y,z,t,qx,qy,qz,qw",
        "1 nan 2 3 0 0 0 1",
        "1 1 2 3 0 0 0 0",
        "0 1 0 0 0 0 1 0 0 0 0 1 0",
        "inf 1 2 3 0 0 0 1",
    ],
)
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "t").write_text(f"# poses\n{line}\n")
    with pytest.raises(InputError, match="line 2"):
        read_tum(tmp_path / "t")


@pytest.mark.parametrize(
    "text",
    [
        "# t x y z qw qx qy qz\n1403636580.5 1 2 3 0.8 0.6 0 0",
        "t x y z qw qx qy qz\n1403636580.5 1 2 3 0.8 0.6 0 0",
        "#timestamp [ns],tx,ty,tz,qx,qy,qz,qw\n1403636580500000000,1,2,3,0.6,0,0,0.8",
        "#timestamp [ns], p_RS_R_x [m], y, z, q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z []\n"
        "1403636580500000000,1,2,3,0.8,0.6,0,0",
        "1403636580500000000.000000 1 2 3 0.6 0 0 0.8",
        "1403636580500000000,1,2,3,0.8,0.6,0,0,9,9,9,",
        "# a sequence\n\n# timestamp(s) tx ty tz qx qy qz qw\n1403636580.5 1 2 3 0.6 0 0 0.8",
    ],
)
def test_a_header_decides_the_order_and_a_stamps_size_its_unit(tmp_path, text):
    (tmp_path / "t").write_text(text)
    read = read_tum(tmp_path / "t")
    assert read.stamps_ns == [1403636580_500_000_000]
    assert_same_pose(read.poses[0], Pose.from_quaternion((0.6, 0, 0, 0.8), (1, 2, 3)))


def test_rows_are_sorted_and_stamps_that_a_spreadsheet_rounded_are_refused(tmp_path):
    (tmp_path / "t").write_text("".join(f"{t} {t} 0 0 0 0 0 1\n" for t in (2, 3, 1)))
    assert [pose.t[0] for pose in read_tum(tmp_path / "t").poses] == [1, 2, 3]
    (tmp_path / "t").write_text("1.4E+09 1 2 3 0 0 0 1\n" * 3)
    with pytest.raises(InputError, match="rounded"):
        read_tum(tmp_path / "t")


def test_kitti_and_euroc_files(tmp_path):
    pose = Pose.from_rpy((0.1, 0.2, 0.3), (1, 2, 3))
    (tmp_path / "kitti").write_text(" ".join(f"{value:e}" for value in pose.matrix[:3].ravel()) + "\n")
    (tmp_path / "euroc").write_text(
        "#t\n" + ",".join(map(str, [1403636580838555648, *pose.t, *np.roll(pose.quaternion, 1)]))
    )
    kitti, euroc = read_trajectory(tmp_path / "kitti"), read_trajectory(tmp_path / "euroc")
    assert kitti.stamps_ns == [] and euroc.stamps_ns == [1403636580838555648]
    assert_same_pose(kitti.poses[0], pose, atol=1e-6)
    assert_same_pose(euroc.poses[0], pose)
    with pytest.raises(InputError, match="one pose for each frame"):
        evaluate(kitti, HELIX)


@given(st.text("0123456789 ,.;e-#\nnaif", max_size=80))
def test_any_text_is_a_trajectory_or_a_message(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "any.txt").write_text(f"1 2 3 4 0 0 0{text}")
    with contextlib.suppress(InputError):
        assert np.isfinite(read_trajectory(path).matrices).all()


def test_rpe_and_auc_of_a_known_error():
    """The estimate goes straight, as the truth does, but 6 degrees to the side."""
    stamps_ns, aside = list(range(0, 10**9, 10**8)), Pose.from_rpy((0, 0, np.radians(6))).R[:, 0]
    truth, estimate = (Trajectory(stamps_ns, [Pose(t=i * way) for i in range(10)]) for way in (np.eye(3)[0], aside))
    figures = evaluate(truth, estimate)
    assert (figures["rpe_m"], figures["rpe_deg"]) == pytest.approx((2 * np.sin(np.radians(3)), 0))
    assert (figures["auc_3"], figures["auc_15"], figures["auc_30"]) == pytest.approx((0, 60, 80))
    turning = Trajectory(stamps_ns[:2], [Pose(), Pose.from_rpy((0, np.radians(9), 0), (1, 0, 0))])
    assert evaluate(truth, turning)["auc_15"] == pytest.approx(40)


def test_auc_equals_its_definition_pair_by_pair():
    rng, truth = np.random.default_rng(0), HELIX.poses[:70]
    estimate = [Pose.exp(np.ones(6)) @ pose @ Pose.exp(rng.normal(0, 0.05, 6)) for pose in truth]
    errors_deg = []
    for i, j in itertools.combinations(range(70), 2):
        true, ours = (poses[i].inverse() @ poses[j] for poses in (truth, estimate))
        direction_deg = np.degrees(np.arccos(true.t @ ours.t / (true.distance_m * ours.distance_m)))
        errors_deg.append(max(direction_deg, (true.inverse() @ ours).angle_deg))
    figures = evaluate(Trajectory([], truth), Trajectory([], estimate))
    assert figures["auc_15"] == pytest.approx(100 * np.maximum(0, 1 - np.array(errors_deg) / 15).mean())
