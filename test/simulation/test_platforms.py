import numpy as np
import pytest

from streamrig_ros.errors import InputError
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.sensors.kalibr import camchain_text
from streamrig_ros.simulation import Simulation

LENS = Lens(64, 48, 50, 50, 31.5, 23.5)
OPTICAL = "-1.5707963268 0 -1.5707963268"


def pair(baseline_m):
    return Rig((Camera("left", LENS), Camera("right", LENS, Pose(t=np.array([baseline_m, 0, 0])))))


def urdf(tmp_path, *joints):
    text = "".join(
        f'<joint name="{child}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{xyz}" rpy="{rpy}"/></joint>'
        for kind, parent, child, xyz, rpy in joints
    )
    (tmp_path / "robot.urdf").write_text(f"<robot>{text}</robot>")
    return tmp_path / "robot.urdf"


@pytest.mark.parametrize(
    ("rig", "angles_deg", "distances_m"),
    [
        ("ring", (90, 180, 90), (0.212, 0.3, 0.212)),
        ("ladybug", (72, 144, 144, 72), (0.048, 0.078, 0.078, 0.048)),
        ("humanoid", (0, 50, 50), (0.07, 0.06, 0.122)),
        ("car", (0, 90.15, 90.15), (0.594, 0.978, 1.219)),
    ],
)
def test_presets_have_their_stated_geometry(rig, angles_deg, distances_m):
    poses = [camera.T_cam0_cam for camera in Simulation(rig, seconds=1).rig.cameras[1:]]
    assert [pose.angle_deg for pose in poses] == pytest.approx(angles_deg, abs=0.1)
    assert [pose.distance_m for pose in poses] == pytest.approx(distances_m, abs=1e-3)


@pytest.mark.parametrize(("baseline_m", "drives"), [(0.1, False), (1.6, True)])
def test_a_camchain_rolls_or_drives_by_its_size(tmp_path, baseline_m, drives):
    (tmp_path / "chain.yaml").write_text(camchain_text(pair(baseline_m)))
    simulation = Simulation(str(tmp_path / "chain.yaml"), seconds=10)
    assert simulation.rig.cameras[1].T_cam0_cam.t == pytest.approx((baseline_m, 0, 0))
    assert simulation.frame(0).images[1].pixels.shape == (48, 64, 3)
    step = simulation.truth.poses[50].inverse() @ simulation.truth.poses[51]
    assert step.t[2] > 0.9 * step.distance_m
    assert (step.distance_m > 0.25) == drives


def test_a_urdf_gives_its_optical_frames_as_they_are_mounted(tmp_path):
    path = urdf(
        tmp_path,
        ("revolute", "base_link", "head", "0.1 0 0.5", "0 0.5 0"),
        ("fixed", "head", "left_optical", "0 0.05 0", OPTICAL),
        ("fixed", "head", "depth_optical", "0 0.05 0", OPTICAL),
        ("fixed", "head", "imu_optical", "0 0 0", OPTICAL),
        ("fixed", "head", "right_optical", "0 -0.05 0", OPTICAL),
    )
    simulation = Simulation(path, seconds=1)
    assert [camera.name for camera in simulation.rig.cameras] == ["left_optical", "right_optical"]
    assert simulation.rig.cameras[1].T_cam0_cam.t == pytest.approx((0.1, 0, 0), abs=1e-9)
    assert simulation.truth.poses[0].R[2, 2] == pytest.approx(-np.sin(0.5), abs=0.1)


def test_rigs_that_cannot_be_simulated_are_refused(tmp_path):
    with pytest.raises(InputError, match="no such rig or file"):
        Simulation("rign")
    with pytest.raises(InputError, match="megapixels"):
        Simulation(Rig((Camera("a", LENS.resized(8000, 6000)),)))
    with pytest.raises(InputError, match="in metres"):
        Simulation(pair(70))
    with pytest.raises(InputError, match="no link has `optical`"):
        Simulation(urdf(tmp_path, ("fixed", "base_link", "camera", "0 0 0", "0 0 0")))
    with pytest.raises(InputError, match="no joints lead"):
        Simulation(urdf(tmp_path, *(("fixed", p, f"{p}_optical", "0 0 0", OPTICAL) for p in ("base_link", "apart"))))
    with pytest.raises(InputError, match="no ray for any pixel"):
        Simulation(Rig((Camera("a", Lens(64, 48, 5, 5, 9000, 0, "omni", (2.0,))),))).frame(0)
