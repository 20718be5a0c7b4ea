"""Values and strategies that several tests need."""

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig

LENS = Lens(320, 240, 220.0, 220.0, 159.5, 119.5)
STEREO = Rig((Camera("cam0", LENS), Camera("cam1", LENS, Pose(t=np.array([0.2, 0.0, 0.0])))))

tangents = st.lists(st.floats(-1.7, 1.7), min_size=6, max_size=6).map(np.array)
poses = tangents.map(Pose.exp)


def assert_same_pose(a, b, atol=1e-9):
    np.testing.assert_allclose(a.matrix, b.matrix, rtol=0, atol=atol)


def mounted(rig, T_base_cam0, frames):
    """A URDF that holds the rig's optical frames, through one link between them and base_link."""

    def joint(parent, child, pose):
        xyz, rpy = (" ".join(map(repr, v.tolist())) for v in (pose.t, Rotation.from_matrix(pose.R).as_euler("xyz")))
        return (
            f'<link name="{child}"/><joint name="to_{child}" type="fixed"><parent link="{parent}"/>'
            f'<child link="{child}"/><origin xyz="{xyz}" rpy="{rpy}"/></joint>\n'
        )

    joints = [joint("bracket", frame, camera.T_cam0_cam) for frame, camera in zip(frames, rig.cameras, strict=True)]
    bracket = joint("base_link", "bracket", T_base_cam0)
    return f'<robot name="r"><link name="base_link"/>\n{bracket}{"".join(joints)}</robot>'


def write_stereo_walk(folder):
    from streamrig_ros.evaluation.metrics import path_lengths
    from streamrig_ros.simulation import Simulation

    walks = (Simulation(STEREO, seconds=3, rate_hz=20, seed=seed) for seed in range(100))
    next(walk for walk in walks if path_lengths(walk.truth.matrices)[[10, -1]].min() > 0.35).write(folder)
    return folder


def assert_same_frames(ours, expected, atol=1e-9):
    """The pipeline is a function of these, so they give the same trajectory."""
    for a, b in zip(ours, expected, strict=True):
        assert a.stamp_ns == b.stamp_ns
        assert_same_pose(a.T_base_cam0, b.T_base_cam0, atol)
        for x, y, image_x, image_y in zip(a.rig.cameras, b.rig.cameras, a.images, b.images, strict=True):
            assert_same_pose(x.T_cam0_cam, y.T_cam0_cam, atol)
            rays = np.array([[0.3, 0.2, 1.0], [-0.1, 0.4, 1.0]])
            np.testing.assert_allclose(x.lens.project(rays), y.lens.project(rays), rtol=0, atol=1e-9)
            assert image_x.stamp_ns == image_y.stamp_ns and np.array_equal(image_x.pixels, image_y.pixels)


def streamrig(*args):
    from streamrig_ros.cli import main

    return main([str(arg) for arg in args])
