"""The images agree with the ground truth, through the product's lens models."""

import cv2
import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import T_BODY_OPTICAL, Pose
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.simulation import Simulation
from streamrig_ros.simulation.scene import SceneBuilder, rectangle
from streamrig_ros.simulation.view import View

LENSES = {
    "omni": Lens(300, 300, 290, 290, 151, 149, "omni", (2.2,), (0.02, 1.6, 0.001, 0.0)),
    "radtan": Lens(301, 203, 190, 188, 148.3, 103.1, distortion=(-0.28, 0.07, 0.002, -0.001)),
    "equidistant": Lens(280, 280, 80, 80, 141, 138, "equidistant", (0.02, -0.01, 0.002, 0.0)),
    "double_sphere": Lens(256, 256, 79, 79, 127, 129, "double_sphere", (-0.17, 0.59)),
}
MOVING = {"seed": 1, "seconds": 12, "noise": 0}


def grey(image):
    return cv2.cvtColor(image.pixels, cv2.COLOR_RGB2GRAY).astype(float)


def sample(image, pixels):
    return map_coordinates(image, [pixels[:, 1], pixels[:, 0]], order=1)


def misalignment(simulation, source, target):
    """Carry one image's pixels into another by depth and truth. Each of the two is (frame, camera).

    Returns the median relative error of range, and the shift in pixels that would align the two best.
    """
    images = [simulation.frame(index).images[camera] for index, camera in (source, target)]
    first, second = (simulation.rig.cameras[camera].lens for _, camera in (source, target))
    T_world_first = simulation.T_world_cam(images[0].stamp_ns, source[1])
    T_second_first = simulation.T_world_cam(images[1].stamp_ns, target[1]).inverse() @ T_world_first
    points = T_second_first.apply(first.unproject(first.pixel_grid()) * simulation.depth(*source)[..., None])
    pixels = second.project(points)
    inside = second.contains(pixels, 3)
    pixels, ranges_m, values = pixels[inside], np.linalg.norm(points[inside], axis=-1), grey(images[0])[inside]
    range_error = np.abs(sample(simulation.depth(*target), pixels) / ranges_m - 1)
    seen = range_error < 0.01
    assert seen.sum() > 3000 and seen.mean() > 0.6

    picture = grey(images[1])
    gradients = np.stack([sample(g, pixels[seen]) for g in np.gradient(picture)], axis=-1)
    residuals = values[seen] - sample(picture, pixels[seen])
    assert np.median(np.abs(residuals)) < 3
    still = np.abs(residuals) < 25
    shift_px = np.linalg.lstsq(gradients[still], residuals[still], rcond=None)[0]
    return np.nanmedian(range_error), np.linalg.norm(shift_px)


@pytest.mark.parametrize(
    ("rig", "source", "target"),
    [
        ("ring", (40, 1), (43, 1)),
        ("ladybug", (20, 2), (20, 3)),
        ("humanoid", (90, 0), (90, 1)),
        ("humanoid", (90, 0), (95, 2)),
        ("car", (50, 0), (50, 1)),
        ("car", (50, 2), (51, 2)),
        ("car", (50, 3), (51, 3)),
    ],
)
def test_images_agree_with_depth_and_truth(rig, source, target):
    range_error, shift_px = misalignment(Simulation(rig, **MOVING), source, target)
    assert range_error < 1e-3
    assert shift_px < 0.05


@pytest.mark.parametrize("name", LENSES)
def test_any_lens_agrees_with_a_pinhole_and_with_itself(name):
    lens = LENSES[name]
    focal = (lens.project(np.array([0.1, 0, 1]))[0] - lens.cx) / 0.1  # The same detail in both.
    pinhole = Lens(200, 150, focal, focal, 99.5, 74.5)
    rig = Rig((Camera("a", lens), Camera("b", pinhole, Pose.from_rpy((0.05, 0.2, 0.1), (0.1, 0.02, 0)))))
    simulation = Simulation(rig, **MOVING)
    for target in ((40, 1), (42, 0)):
        range_error, shift_px = misalignment(simulation, (40, 0), target)
        assert range_error < 1e-3
        assert shift_px < 0.05


def test_a_jittered_image_is_taken_at_its_own_stamp():
    simulation = Simulation("car", stamp_jitter_ms=20, **MOVING)
    left, right = simulation.frame(50).images[:2]
    assert abs(left.stamp_ns - right.stamp_ns) > 3e6
    assert misalignment(simulation, (50, 0), (50, 1))[1] < 0.05


def picture_of(scene, lens, T_world_cam):
    return View(lens).expose(scene, [(0.0, T_world_cam, np.ones(lens.height))])[..., 1]


def test_an_edge_lies_where_the_lens_projects_it():
    builder = SceneBuilder(np.random.default_rng(0))
    builder.solid(rectangle(5.5 + 5j, 1, 1, 10), [(-9, 1), (9, 1)], builder.paint("plaster", 1, values=(0, 0)))
    scene, lens = builder.build(), Lens(48, 16, 100, 100, 23.5, 7.5)
    for yaw in np.linspace(-0.02, 0.02, 23):
        T_world_cam = Pose.from_rpy((0, 0, yaw)) @ T_BODY_OPTICAL
        row = picture_of(scene, lens, T_world_cam)[8]
        found_px = np.sum((row[-1] - row) / (row[-1] - row[0])) - 0.5
        assert found_px == pytest.approx(lens.project(T_world_cam.inverse().apply(np.array([5.0, 0, 0])))[0], abs=0.025)


def test_distant_and_slanted_textures_do_not_alias():
    builder = SceneBuilder(np.random.default_rng(0))
    builder.solid(rectangle(0, 1, 400, 400), [(-2, 1), (-1, 1)], builder.paint("bricks", 0.004))
    scene, lens = builder.build(), Lens(96, 64, 80, 80, 47.5, -2)
    image = picture_of(scene, lens, T_BODY_OPTICAL)
    averaged = cv2.resize(
        picture_of(scene, lens.resized(768, 512), T_BODY_OPTICAL), (96, 64), interpolation=cv2.INTER_AREA
    )
    assert np.std(image[:8]) < 1.2 * np.std(averaged[:8])  # A pixel there spans many bricks.
    assert np.std(image - averaged) < 0.4 * np.std(averaged)


@pytest.mark.parametrize("world", [0, 2])
def test_rooms_have_no_cracks(world):
    simulation = Simulation(world=world)
    assert all(np.isfinite(simulation.depth(index, index % 4)).all() for index in range(0, len(simulation), 37))


def test_what_a_fisheye_cannot_see_is_black_and_has_no_depth():
    simulation = Simulation("car", **MOVING)
    assert not simulation.frame(0).images[2].pixels[:20, :20].any()
    assert np.isnan(simulation.depth(0, 2)[:20, :20]).all()
