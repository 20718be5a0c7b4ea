from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import LENS, STEREO, assert_same_pose

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError, MissingError
from streamrig_ros.geometry.frame_tree import FrameTree, Link
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import T_BODY_OPTICAL, Pose
from streamrig_ros.geometry.rig import Rig
from streamrig_ros.sensors.assembler import Assembler, Feed
from streamrig_ros.sensors.camera_info import CameraInfo
from streamrig_ros.sensors.kalibr import Camchain
from streamrig_ros.sensors.synchroniser import Instant

MOUNT = Pose.from_rpy((0.1, 0.2, 0.3), (1, 2, 3))


def info(frame, baseline_m=0.0, **changes):
    plain = CameraInfo.from_lens(LENS, frame)
    return replace(plain, **{"p": (*plain.p[:3], -LENS.fx * baseline_m, *plain.p[4:])} | changes)


def beside(x):
    return MOUNT @ Pose(t=np.array([x, 0, 0]))


def assembler(infos, links=None, camchain=None, base="", topic="image_raw", **settings):
    feeds = [Feed(f"/c{i}/{topic}", f"/c{i}/camera_info", info=each) for i, each in enumerate(infos)]
    tree = FrameTree({child: Link.static("base", "test", pose) for child, pose in (links or {}).items()})
    return Assembler(feeds, camchain, tree, base, Config(**settings))


def frame_of(assembler, shape=(240, 320)):
    return assembler.assemble(Instant(((5, np.zeros(shape, np.uint8)),) * len(assembler.feeds)))


def baselines(frame):
    return [camera.T_cam0_cam.t[0] for camera in frame.rig.cameras]


@pytest.mark.parametrize(
    ("infos", "links", "expected"),
    [
        ([info("l"), info("r")], {"l": MOUNT, "r": beside(0.1)}, 0.1),
        ([info("l"), info("r", 0.12)], {"l": MOUNT, "r": beside(0.1)}, 0.1),
        ([info("l"), info("l", 0.12)], {"l": MOUNT}, 0.12),
        ([info("l"), info("r", 0.12)], {"l": MOUNT, "r": MOUNT}, 0.12),
        ([info("l"), info("r", 0.12)], {"l": MOUNT}, 0.12),
        ([info("l", 0.12), info("l")], {"l": MOUNT}, -0.12),
    ],
    ids=["tf", "tf beats P", "one frame", "coincident frames", "no frame for the right", "right first"],
)
def test_a_baseline_counts_once_wherever_it_is_given(infos, links, expected, caplog):
    frame = frame_of(assembler(infos, links, base="base"))
    assert baselines(frame) == pytest.approx([0, expected])
    assert ("its P places it elsewhere" in caplog.text) == (expected == 0.1 and infos[1].p[3] != 0)
    assert_same_pose(frame.T_base_cam0, MOUNT)


def test_two_stereo_pairs_each_with_one_frame(caplog):
    infos = [info("a"), info("a", 0.1), info("b"), info("b", 0.2)]
    assert baselines(frame_of(assembler(infos, {"a": MOUNT, "b": beside(1)}))) == pytest.approx([0, 0.1, 1, 1.2])
    assert "elsewhere" not in caplog.text


def test_a_base_frame_that_the_robot_lacks_gets_its_root_as_the_fix():
    with pytest.raises(MissingError, match="set base_frame to 'base'"):
        frame_of(assembler([info("l")], {"l": MOUNT}, base="base_link"))


@pytest.mark.parametrize("second_pair", [{}, {"b": beside(1)}])
def test_a_second_pair_waits_for_its_frames(second_pair):
    infos = [info("a"), info("a", 0.1), info("c"), info("c", 0.2)]
    with pytest.raises(MissingError, match="/c2/image_raw has no extrinsics"):
        frame_of(assembler(infos, {"a": MOUNT} | second_pair))


@pytest.mark.parametrize("right_frame", ["absent", "drawn parallel", "measured"])
@pytest.mark.parametrize("rectified", [False, True])
def test_a_pair_calibrated_by_opencv_gives_its_own_geometry_raw_or_rectified(rectified, right_frame, caplog):
    T_right_left, D = Pose.from_rpy((0.02, -0.03, 0.01), (-0.11, 0.004, -0.002)), np.array([-0.2, 0.05, 0, 0, 0])
    K = np.reshape(info("").k, (3, 3))
    R1, R2, P1, P2, *_ = cv2.stereoRectify(K, D, K, D, (320, 240), T_right_left.R, T_right_left.t[:, None])
    infos = [info(f, d=tuple(D), r=tuple(R.ravel()), p=tuple(P.ravel())) for f, R, P in (("l", R1, P1), ("r", R2, P2))]
    places = {"drawn parallel": beside(T_right_left.distance_m), "measured": MOUNT @ T_right_left.inverse()}
    links = {"l": MOUNT} | ({"r": places[right_frame]} if right_frame in places else {})
    frame = frame_of(assembler(infos, links, base="base", topic="image_rect" if rectified else "image_raw"))
    assert "elsewhere" not in caplog.text
    point, right = np.array([0.3, -0.2, 2.0]), frame.rig.cameras[1]
    if rectified:
        expected = P2 @ np.append(R1 @ point, 1)
        expected = expected[:2] / expected[2]
    else:
        expected = cv2.projectPoints(T_right_left.apply(point)[None], np.zeros(3), np.zeros(3), K, D)[0].ravel()
    T_right_base = (frame.T_base_cam0 @ right.T_cam0_cam).inverse()
    np.testing.assert_allclose(right.lens.project(T_right_base.apply(MOUNT.apply(point))), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("topic", "setting", "undistorted"),
    [
        ("image_rect_raw", "auto", True),
        ("image_raw", "auto", False),
        ("color_corrected", "auto", False),
        ("image_rect", False, False),
        ("image", True, True),
    ],
)
def test_which_images_are_rectified(topic, setting, undistorted):
    frame = frame_of(assembler([info("l", d=(0.1, 0, 0, 0, 0))], topic=topic, rectified=setting))
    assert frame.rig.cameras[0].lens.undistorted == undistorted


@pytest.mark.parametrize(
    ("changes", "shape", "expected"),
    [
        ({"binning": (2, 2)}, (120, 160), (110, 79.75, 59.75)),
        ({"binning": (2, 2), "roi": (20, 40, 200, 100)}, (50, 100), (110, 69.75, 39.75)),
        ({"binning": (2, 2)}, (240, 320), (220, 159.5, 119.5)),
    ],
    ids=["binned", "cropped and binned", "binning already applied"],
)
def test_binning_and_the_region_of_interest(changes, shape, expected):
    lens = frame_of(assembler([info("l", **changes)]), shape).rig.cameras[0].lens
    assert (lens.fx, lens.cx, lens.cy) == expected and (lens.height, lens.width) == shape


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"width": 640, "height": 480}, "describes 640x480 images, but they are 320x240"),
        ({"k": (0.0,) * 9}, "not calibrated"),
        ({"k": (440, 0, 319.5, 0, 440, 239.5, 0, 0, 1)}, "principal point"),
        ({"distortion_model": "brown", "d": (0.1,)}, "'brown' is none of"),
        ({"r": (2.0,) * 9}, "R is not a rotation"),
    ],
)
def test_camera_info_that_does_not_fit_is_refused(changes, cause):
    with pytest.raises(InputError, match=f"/c0/camera_info does not fit /c0/image_raw: .*{cause}"):
        frame_of(assembler([info("l", **changes)]))


def test_what_has_yet_to_come_is_named():
    with pytest.raises(MissingError, match="nothing came on /c1/camera_info"):
        frame_of(assembler([info("l"), None]))
    with pytest.raises(MissingError, match="/c1/image_raw has no extrinsics"):
        frame_of(assembler([info("l"), info("l")]))
    with pytest.raises(MissingError, match="base frame 'base' to 'l'"):
        frame_of(assembler([info("l")], base="base"))


def test_the_rig_is_one_object_until_its_calibration_changes():
    source = assembler([info("l"), info("l", 0.1)])
    first = frame_of(source).rig
    source.feeds[1].info = info("l", 0.1)
    assert frame_of(source).rig is first
    source.feeds[1].info = info("l", 0.11)
    assert baselines(frame_of(source))[1] == pytest.approx(0.11)


def test_a_file_beats_tf_and_their_quarrel_is_told_once(caplog):
    links, chain = {"l": MOUNT, "r": beside(0.1)}, Camchain(Path("c.yaml"), STEREO, ("", ""))
    source = assembler([None, None], links, chain, "base", camera_frames="l,r")
    assert baselines(frame_of(source)) == baselines(frame_of(source)) == pytest.approx([0, 0.2])
    assert sum("elsewhere than c.yaml" in message for message in caplog.messages) == 1


def test_the_base_is_found_through_whichever_camera_the_tree_knows():
    chain = Camchain(Path("c.yaml"), STEREO, ("", ""))
    source = assembler([None, None], {"r": beside(0.2)}, chain, "base", camera_frames="l,r")
    assert_same_pose(frame_of(source).T_base_cam0, MOUNT)


def test_a_files_cameras_are_matched_by_topic():
    chain = Camchain(Path("c.yaml"), STEREO, ("/c1/image_raw", "/c0/image_raw"))
    assert baselines(frame_of(assembler([None, None], camchain=chain))) == pytest.approx([0, -0.2])


def test_a_file_that_does_not_fit_is_refused():
    chain = Camchain(Path("c.yaml"), STEREO, ("", ""))
    with pytest.raises(InputError, match="has 2 cameras, and there are 3"):
        assembler([None] * 3, camchain=chain)
    with pytest.raises(InputError, match=r"an image is 160x120, but c\.yaml calibrates 320x240"):
        frame_of(assembler([None] * 2, camchain=chain), (120, 160))
    distorted = Rig((replace(STEREO.cameras[0], lens=replace(LENS, distortion=(0.1,))),))
    with pytest.raises(InputError, match="rectified=false"):
        assembler([None], camchain=Camchain(Path("c.yaml"), distorted, ("",)), topic="image_rect")


def test_p_never_pairs_a_camera_by_guessing():
    infos, links = [info("front"), info("rear"), info("front_right", 0.1)], {"front": MOUNT, "rear": beside(-1)}
    with pytest.raises(MissingError, match="pairs it with no one camera"):
        frame_of(assembler(infos, links))
    infos[1] = replace(infos[1], p=(*infos[1].p[:5], 300.0, *infos[1].p[6:]))
    assert baselines(frame_of(assembler(infos, links))) == pytest.approx([0, -1, 0.1])


def test_frames_with_x_forward_are_turned_only_on_request():
    links = {"l": Pose(), "r": Pose(t=np.array([0, -0.1, 0]))}
    plain, turned = (
        frame_of(assembler([info("l"), info("r")], links, base="base", optical_frames=o)) for o in (True, False)
    )
    assert_same_pose(plain.T_base_cam0, Pose())
    assert_same_pose(turned.T_base_cam0, T_BODY_OPTICAL)
    assert baselines(turned) == pytest.approx([0, 0.1])


@pytest.mark.parametrize(
    "model", [("equidistant", (0.1, 0, 0, 0)), ("omni", (1.2,), (0.1, 0.2, 0, 0)), ("fov", (0.9,))]
)
def test_camera_info_carries_every_lens_model(model):
    lens = Lens(320, 240, 200, 201, 160, 120, *model)
    assert frame_of(assembler([CameraInfo.from_lens(lens, "l")])).rig.cameras[0].lens == lens
