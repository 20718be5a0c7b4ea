from dataclasses import replace

import cv2
import numpy as np
import pytest
from published import LADYBUG
from support import assert_same_pose

from streamrig_ros.errors import InputError
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.network.models import BARE, RELEASED
from streamrig_ros.network.preprocessing import fit_rig

NCLT, KITTI360 = RELEASED["nclt"], RELEASED["kitti360"]
NCLT_RIG = Rig.of(
    [
        Camera(f"Cam{i + 1}", Lens(1616, 1232, f, f, cx, cy), Pose.from_rpy(np.radians(x[3:]), x[:3]))
        for i, ((f, cx, cy), _, x) in enumerate(LADYBUG)
    ]
)
PAIR = Lens(1408, 376, 552.554261, 552.554261, 682.049453, 238.769549)
FISHEYE = Lens(
    1400,
    1400,
    1336.3220826,
    1335.7883350,
    716.9432351,
    705.7649831,
    "omni",
    (2.2134047508,),
    (0.0167982357, 1.6548773243, 4e-4, 4e-4),
)


def with_lenses(rig, lenses, turn=lambda index: Pose()):
    cameras = enumerate(zip(rig.cameras, lenses, strict=True))
    return Rig.of([Camera(c.name, lens, c.T_cam0_cam @ turn(i)) for i, (c, lens) in cameras])


def noise(lens):
    return np.random.default_rng(0).integers(0, 256, (lens.height, lens.width, 3), dtype=np.uint8)


def panorama(lens, R_world_cam):
    """A smooth scene at infinity."""
    rays = np.nan_to_num(lens.unproject(lens.pixel_grid())) @ R_world_cam.T
    return (127.5 + 127 * np.sin(9 * rays + 4 * np.roll(rays, 1, axis=-1))).round().astype(np.uint8)


def test_nclt_images_go_through_the_authors_chain():
    exact, live = (fit_rig(NCLT_RIG, NCLT, exact=exact) for exact in (True, False))
    image = cv2.GaussianBlur(noise(NCLT_RIG.cameras[0].lens), (0, 0), 1.5)
    for index, (_, (row, column, side, offset), _) in enumerate(LADYBUG):
        stored = cv2.imencode(
            ".jpg", image[row : row + 1068, column : column + 1068, ::-1], [cv2.IMWRITE_JPEG_QUALITY, 95]
        )
        upright = np.rot90(cv2.imdecode(stored[1], cv2.IMREAD_COLOR)[..., ::-1], -1)
        expected = cv2.resize(
            upright[offset : offset + side, offset : offset + side], (224, 224), interpolation=cv2.INTER_AREA
        )
        np.testing.assert_array_equal(exact.views[index].render(image), expected)
        assert np.abs(live.views[index].render(image) - expected.astype(int)).mean() < 2
        for view in (exact.views[index], live.views[index]):
            (part := np.zeros_like(image))[view.window] = image[view.window]
            assert np.array_equal(view.render(part), view.render(image)) and image[view.window].size < 0.6 * image.size
        assert exact.rig.cameras[index].lens == Lens(224, 224, 112, 112, 112, 112)
        assert_same_pose(exact.rig.cameras[index].T_cam0_cam, NCLT.rig.cameras[index].T_cam0_cam, atol=2e-7)


def test_kitti360_images_go_through_the_authors_chain():
    fitted = fit_rig(with_lenses(KITTI360.rig, [PAIR, PAIR, FISHEYE, FISHEYE]), KITTI360, exact=True)
    lens, image = fitted.rig.cameras[1].lens, noise(PAIR)
    assert (lens.fx, lens.cx, lens.cy) == pytest.approx((329.18126, 112.02946, 142.24569), abs=1e-5)
    expected = cv2.resize(image[:, 494:870], (224, 224), interpolation=cv2.INTER_AREA)
    np.testing.assert_array_equal(fitted.views[1].render(image), expected)

    a, b = np.meshgrid(*[(np.arange(224) - 111.5) / 112] * 2)
    x, y = np.array([a, b]) / (1 + FISHEYE.parameters[0] * np.sqrt(a**2 + b**2 + 1))
    d = 1 + FISHEYE.distortion[0] * (x**2 + y**2) + FISHEYE.distortion[1] * (x**2 + y**2) ** 2
    maps = np.float32(FISHEYE.fx * d * x + FISHEYE.cx), np.float32(FISHEYE.fy * d * y + FISHEYE.cy)
    np.testing.assert_array_equal(
        fitted.views[2].render(noise(FISHEYE)), cv2.remap(noise(FISHEYE), *maps, cv2.INTER_LINEAR)
    )
    assert fitted.rig.cameras[2].lens == Lens(224, 224, 112, 112, 111.5, 111.5)


@pytest.mark.parametrize("model", [NCLT, KITTI360, BARE], ids=["nclt", "kitti360", "bare"])
def test_images_that_are_already_the_views_pass_untouched(model):
    rig = model.rig or KITTI360.rig
    fitted = fit_rig(rig, model, exact=True)
    for view, ours, given in zip(fitted.views, fitted.rig.cameras, rig.cameras, strict=True):
        np.testing.assert_array_equal(view.render(noise(given.lens)), noise(given.lens))
        assert ours.lens == given.lens
    assert fitted.views[0].render(np.zeros((224, 224), np.uint8)).shape == (224, 224, 3)


FISH = Lens(640, 640, 200, 200, 322, 317, "equidistant", (0.01, 0.0, 0.0, 0.0))


@pytest.mark.parametrize(
    "rig",
    [NCLT_RIG, with_lenses(NCLT.rig, [FISH] * 5, lambda index: Pose.from_rpy((0.03 * index, -0.04, 1.1 * index)))],
    ids=["the dataset's cameras", "rolled and tilted fisheyes"],
)
def test_the_views_show_what_the_trained_cameras_would(rig):
    fitted = fit_rig(rig, NCLT, exact=False)
    assert fitted.rig is NCLT.rig
    for index in (0, 2, 4):
        camera, view, trained = rig.cameras[index], fitted.views[index], NCLT.rig.cameras[index]
        lens = trained.lens
        if rig is NCLT_RIG:  # The authors' crop puts the optical axis a little off the centre that they declare.
            (_, cx, cy), (row, column, side, offset), _ = LADYBUG[index]
            centre = (np.array([1067 - cy + row, cx - column]) - offset + 0.5) * 224 / side - 0.5
            lens = replace(lens, cx=centre[0], cy=centre[1])
        expected = panorama(lens, fitted.views[0].T_cam_view.R @ trained.T_cam0_cam.R)
        assert np.abs(view.render(panorama(camera.lens, camera.T_cam0_cam.R)) - expected.astype(int)).mean() < 1.5


@pytest.mark.parametrize("lens", [FISH, Lens(752, 480, 458, 457, 367, 248, distortion=(-0.28, 0.07, 0, 0)), PAIR])
def test_a_bare_file_gets_a_full_pinhole_view_with_its_true_intrinsics(lens):
    view = fit_rig(Rig((Camera("c", lens),)), BARE, exact=False).views[0]
    assert view.lens.undistorted and view.lens.fx >= 112
    assert np.abs(view.render(panorama(lens, np.eye(3))) - panorama(view.lens, np.eye(3)).astype(int)).mean() < 1.5
    assert view.render(noise(lens)).std() < 0.65 * noise(lens).std()


@pytest.mark.parametrize(
    ("rig", "cause"),
    [
        (
            with_lenses(NCLT.rig, [FISH] * 5, lambda index: Pose(t=np.array([0, 0, 0.1 * (index == 3)]))),
            "Cam4 sits 0.100 m",
        ),
        (with_lenses(NCLT.rig, [Lens(640, 480, 400, 400, 320, 240)] * 5), "Cam1 sees 4.% of what Cam1 did"),
        (Rig.of([NCLT_RIG.cameras[i] for i in (0, 2, 1, 3, 4)]), "order Cam1, Cam2, Cam3, Cam4, Cam5"),
    ],
    ids=["moved", "narrow", "swapped"],
)
def test_another_rig_is_refused_with_the_reason(rig, cause):
    with pytest.raises(InputError, match=cause):
        fit_rig(rig, NCLT, exact=False)
