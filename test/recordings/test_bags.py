import itertools
import json
import re
import shutil
import sqlite3
import tracemalloc
from dataclasses import replace
from unittest import mock

import bagging
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rosbags.rosbag2.storage_mcap import McapWriter
from support import LENS, STEREO, assert_same_frames, assert_same_pose, mounted, streamrig

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import read_tum
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.recordings.bags import ordering, storage
from streamrig_ros.recordings.bags.files import bag_files
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.recordings.inputs import open_recording, read_poses_of
from streamrig_ros.sensors.kalibr import camchain_text

MOUNT = Pose.from_rpy((-1.6, 0.1, -1.4), (0.3, -0.1, 0.9))


@pytest.fixture(scope="module")
def frames(stereo_walk):
    return list(Folder(stereo_walk).frames())[:20]


@pytest.fixture(scope="module")
def messages(stereo_walk):
    return list(bagging.tidy(stereo_walk))[:81]


def stamps(recording):
    return [[member and member[0] for member in instant.members] for instant in recording.instants()]


@pytest.mark.parametrize("kind", bagging.KINDS)
def test_every_kind_of_bag_gives_the_folders_frames(tmp_path, messages, frames, kind, caplog):
    bag = bagging.write(tmp_path / "bag", messages, kind)
    assert_same_frames(open_recording(bag).frames(), frames)
    (file,) = bag_files(bag)
    (file.parent / "metadata.yaml").unlink(missing_ok=True)
    assert stamps(open_recording(bag)) == stamps(open_recording(file)) == [[f.stamp_ns] * 2 for f in frames]
    assert not caplog.text


@pytest.mark.parametrize("kind", ["mcap", "db3", "bag"])
def test_a_split_bag(tmp_path, messages, frames, kind):
    (tmp_path / "split").mkdir()
    for number in range(12):
        (file,) = bag_files(bagging.write(tmp_path / f"part{number}", messages[7 * number : 7 * number + 7], kind))
        file.rename(tmp_path / "split" / f"walk_{number}{file.suffix}")
    assert_same_frames(open_recording(tmp_path / "split").frames(), frames)
    shutil.copy(tmp_path / f"split/walk_0.{kind}", tmp_path / f"split/other.{kind}")
    with pytest.raises(InputError, match="several bags"):
        open_recording(tmp_path / "split")


def test_a_bag_without_definitions_as_humble_writes_it(tmp_path, messages, frames):
    (file,) = bag_files(bagging.write(tmp_path / "bag", messages, "db3"))
    database = sqlite3.connect(file)
    database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3")
    database.close()
    assert_same_frames(open_recording(file).frames(), frames)


@pytest.mark.parametrize("zeros", [False, True], ids=["shortened", "zeroed"])
@pytest.mark.parametrize("kind", [kind for kind in bagging.KINDS if kind != "bag-bz2"])
def test_a_bag_that_is_cut_off_gives_what_it_holds_with_a_warning(tmp_path, messages, frames, kind, zeros, caplog):
    (file,) = bag_files(bagging.write(tmp_path / "bag", messages, kind))
    data = file.read_bytes()
    file.write_bytes(data[: int(0.63 * len(data))].ljust(zeros * len(data), b"\0"))
    saved = [frame for frame in open_recording(file).frames() if all(frame.images)]
    assert 11 <= len(saved) <= 13 and caplog.text.count("not closed properly") == 1
    assert_same_frames(saved, frames[: len(saved)])


def test_messages_that_a_crash_left_in_sqlites_log_are_read(tmp_path, messages, frames):
    (early,), (whole,) = (
        bag_files(bagging.write(tmp_path / n, m, "db3")) for n, m in (("a", messages[:9]), ("b", messages))
    )
    database = sqlite3.connect(early)
    database.executescript(
        f"""PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; ATTACH '{whole}' AS whole;
        INSERT INTO messages SELECT * FROM whole.messages WHERE id > 9"""
    )
    shutil.copytree(tmp_path / "a", tmp_path / "crashed")
    database.close()
    assert_same_frames(open_recording(tmp_path / "crashed").frames(), frames)


def small(count, topics=("/a/image_raw",), shape=(240, 320)):
    yield 0, "/a/camera_info", *bagging.info(0, "a", LENS.resized(*shape[::-1]))
    for index, topic in itertools.product(range(1, count + 1), topics):
        yield index * 10**8, topic, *bagging.image(index * 10**8, "a", np.full(shape, index % 256, np.uint8))


@pytest.fixture(scope="module")
def small_bags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    return [bag_files(bagging.write(folder / kind, small(6, shape=(60, 80)), kind))[0] for kind in bagging.KINDS]


@settings(max_examples=150)
@given(st.integers(0, len(bagging.KINDS) - 1), st.floats(0, 1), st.binary(max_size=12), st.booleans())
def test_no_damage_to_a_bag_gives_anything_but_frames_or_a_message(small_bags, kind, where, junk, cut):
    data, broken = small_bags[kind].read_bytes(), small_bags[kind].with_name("broken_" + small_bags[kind].name)
    at = int(where**3 * len(data))
    broken.write_bytes(data[:at] + junk + (b"" if cut else data[at + len(junk) :]))
    try:
        assert len(list(open_recording(broken).frames())) <= 6
    except InputError as error:
        assert "\n" not in str(error) or junk


@pytest.mark.parametrize("buffer_bytes", [100_000, 1 << 30], ids=["own passes", "one pass"])
@pytest.mark.parametrize("order", ["by topic", "jumbled"])
def test_images_come_in_the_order_of_their_stamps(tmp_path, messages, frames, monkeypatch, order, buffer_bytes):
    monkeypatch.setattr(ordering, "_BUFFER_BYTES", buffer_bytes)
    rng = np.random.default_rng(0)
    recorded = sorted(messages, key=lambda m: m[1] if order == "by topic" else m[0] + rng.integers(3 * 10**8))
    bag = bagging.write(tmp_path / "bag", [(index, *message[1:]) for index, message in enumerate(recorded)])
    assert_same_frames(open_recording(bag).frames(), frames)


def chunky(path, messages, kind):
    """With a chunk for each image, as large ones get."""
    with mock.patch.object(bagging, "CHUNK_BYTES", 4000):
        return bag_files(bagging.write(path, messages, kind))[0]


@pytest.mark.parametrize("kind", ["mcap-storage", "bag"])
def test_a_pass_keeps_no_index_and_only_the_poses_of_the_truth(tmp_path, kind):
    peaks = []
    for count in (100, 500):
        truth = [(i * 10**8, "/gt", *bagging.odometry(i * 10**8, "a", Pose())) for i in range(1, count + 1)]
        messages = sorted([*small(count, shape=(60, 80)), *truth], key=lambda message: message[0])
        recording = open_recording(chunky(tmp_path / f"bag{count}", messages, kind))
        tracemalloc.start()
        for _ in itertools.islice(frames := recording.frames(), count - 20):
            pass
        peaks.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        assert len(list(frames)) == 20 and len(recording.truth().poses) == count
    assert peaks[1] - peaks[0] < 400 * 250


@pytest.mark.parametrize("kind", ["mcap", "bag"])
def test_a_bag_that_was_written_out_of_order_is_read_by_its_index(tmp_path, kind):
    info, *images = small(100, shape=(60, 80))
    recording = open_recording(chunky(tmp_path / "bag", [info, *images[::-1]], kind))
    assert stamps(recording) == [[image[0]] for image in images]


def test_an_mcap_file_without_message_indexes(tmp_path, monkeypatch):
    close = McapWriter.close_chunk
    monkeypatch.setattr(McapWriter, "close_chunk", lambda writer: writer.chunk.msgs.clear() or close(writer))
    assert len(stamps(open_recording(bagging.write(tmp_path / "bag", small(5))))) == 5


@pytest.mark.parametrize("streamed", [False, True])
def test_damage_in_the_middle_is_told(tmp_path, monkeypatch, caplog, streamed):
    monkeypatch.setattr(storage, "_MANY_CHUNKS", 1 if streamed else 10**9)
    data = (file := chunky(tmp_path / "bag", small(100, shape=(60, 80)), "bag")).read_bytes()
    recording, middle = open_recording(file), data.index(bytes([50]) * 4800)
    file.write_bytes(data[: middle - 80] + b"\xff" * 80 + data[middle:])
    assert len(stamps(recording)) == 49 and "Skipping the last 51 messages" in caplog.text


def topics_of(tmp_path, names, infos, **settings):
    def message(topic):
        frame, pixels = infos.get(folder := topic.split("/")[2], folder), np.zeros((240, 320), np.uint8)
        if topic.endswith("compressed"):
            return bagging.compressed(1, frame, pixels)
        return (
            bagging.image(1, frame, pixels.astype(np.uint16), "16UC1")
            if "range" in topic
            else bagging.image(1, frame, pixels)
        )

    def lens(name):
        return replace(LENS, distortion=(-0.1,) * name.endswith("_raw"))

    messages = [(1, name, *message(name)) for name in names]
    messages += [(1, f"/c/{name}/camera_info", *bagging.info(1, frame, lens(name))) for name, frame in infos.items()]
    return open_recording(bagging.write(tmp_path / "bag", messages), Config(**settings))


@pytest.mark.parametrize(
    ("used", "others", "infos"),
    [
        (["left/image_raw", "right/image_raw"], ["left/image_raw/compressed", "left/image_rect_color"], "left right"),
        (
            ["color/image_raw"],
            ["depth/image_rect_raw", "aligned_depth_to_color/image_raw", "range/image"],
            "color depth range",
        ),
        (["infra1/image_rect_raw", "infra2/image_rect_raw"], ["color/image_raw"], "infra1 infra2 color"),
        (["cam2/image", "cam10/image"], ["tracks/image"], "cam2 cam10"),
        (["left/image_rect_color", "right/image_rect_color"], ["rgb/image_rect_color"], "left right rgb=left"),
        (
            ["left/image_rect_color", "right/image_rect_color"],
            [
                "left_raw/image_raw_color",
                "rgb/image_rect_color",
                "rgb_raw/image_raw_color",
                "right_raw/image_raw_color",
            ],
            "left right rgb=left left_raw=left rgb_raw=left right_raw=right",
        ),
        (["color_left/image_raw", "gray_left/image_raw"], [], "color_left gray_left"),
    ],
    ids=["copies", "depth", "realsense", "uncalibrated", "zed", "all of a zed", "kitti2bag"],
)
def test_cameras_are_chosen_as_a_user_would_and_the_choice_is_told(tmp_path, used, others, infos):
    frames = {entry.partition("=")[0]: entry.rpartition("=")[2] for entry in infos.split()}
    recording = topics_of(tmp_path, [f"/c/{name}" for name in others + used], frames)
    assert recording.names == [f"/c/{name}" for name in used]
    assert set(re.findall(r"/c/[\w/]+", "".join(c for c in recording.choices() if "Not used" in c))) == {
        f"/c/{name}" for name in others
    }


def test_of_copies_a_camchain_gets_the_one_that_it_was_made_from(tmp_path):
    (tmp_path / "rig.yaml").write_text(camchain_text(STEREO).replace("/cam", "/c/cam").replace("raw", "rect"))
    names = [f"/c/cam{i}/image_{kind}" for kind in ("raw", "rect") for i in (0, 1)]
    assert topics_of(tmp_path, names, {}, calibration=tmp_path / "rig.yaml").names == names[2:]
    with pytest.raises(InputError, match="/c/cam0/image_rect is camera 1 here"):
        open_recording(tmp_path / "bag", Config(image_topics=names[1:3], calibration=tmp_path / "rig.yaml"))


def test_video_is_named_as_such(tmp_path):
    kind, fields = bagging.compressed(1, "a", np.zeros((8, 8), np.uint8))
    with pytest.raises(InputError, match="/a/image/compressed: video"):
        open_recording(bagging.write(tmp_path / "bag", [(1, "/a/image/compressed", kind, fields | {"format": "h264"})]))


def test_eval_moves_a_bags_truth_to_the_base_as_run_does(tmp_path, messages):
    links = [("base_link", "optical0", MOUNT), ("base_link", "marker", MOUNT)]
    extra = [(1, "/tf_static", *bagging.transforms(0, links)), (5, "/gt", *bagging.odometry(5, "marker", MOUNT))]
    bag = bagging.write(tmp_path / "bag", extra + messages[:5])
    assert_same_pose(read_poses_of(str(bag)).poses[0], Pose())
    assert_same_pose(read_poses_of(f"{bag}:/gt").poses[0], MOUNT)


def test_named_topics_beat_the_choice_and_a_wrong_name_lists_the_choices(tmp_path):
    names = ["/c/a/image", "/c/a/image/compressed"]
    assert topics_of(tmp_path, names, {"a": "a"}, image_topics="c/a/image/compressed").names == names[1:]
    with pytest.raises(InputError, match="It has: /c/a/image, /c/a/image/compressed"):
        open_recording(tmp_path / "bag", Config(image_topics="/left"))


def test_a_calibration_file_serves_a_bag_without_camera_info(tmp_path, stereo_walk, messages, frames):
    bag = bagging.write(tmp_path / "bag", [message for message in messages if "image" in message[1]])
    with pytest.raises(InputError, match="has no calibration"):
        _ = open_recording(bag).rig
    config = Config(calibration=stereo_walk / "camchain.yaml")
    assert_same_frames(open_recording(bag, config).frames(), frames)
    assert open_recording(bag, config, [1, 0]).rig.cameras[1].T_cam0_cam.t[0] == pytest.approx(-0.2)


@pytest.mark.parametrize("source", ["joint_states", "tf"])
def test_a_turning_head_is_looked_up_at_each_stamp(tmp_path, messages, frames, source):
    neck = (
        '<joint name="neck" type="continuous"><parent link="base_link"/><child link="head"/><axis xyz="0 0 1"/></joint>'
    )
    urdf = (
        mounted(STEREO, MOUNT, ["optical0", "optical1"])
        .replace("base_link", "head")
        .replace("</robot>", f"{neck}</robot>")
    )
    extra, start_ns = (
        [(frames[0].stamp_ns, "/robot_description", "std_msgs/msg/String", {"data": urdf})],
        frames[0].stamp_ns,
    )
    for stamp_ns in range(start_ns - 7_000_000, start_ns + 10**9, 30_000_000):
        angle, none = (stamp_ns - start_ns) / 1e9, np.zeros(0)
        joints = {
            "header": bagging.header(stamp_ns),
            "name": ["neck"],
            "position": np.array([angle]),
            "velocity": none,
            "effort": none,
        }
        tf = bagging.transforms(stamp_ns, [("base_link", "head", Pose.from_rpy((0, 0, angle)))])
        extra.append((stamp_ns, f"/{source}", *(tf if source == "tf" else ("sensor_msgs/msg/JointState", joints))))
        if source != "tf":
            extra.append((stamp_ns, "/joint_commands", "sensor_msgs/msg/JointState", joints | {"position": np.ones(1)}))
    recording = open_recording(bagging.write(tmp_path / "bag", messages[1:] + extra))
    assert recording.base_frame == "base_link" and recording.mount_moves
    for index, frame in enumerate(recording.frames()):
        assert_same_pose(frame.T_base_cam0, Pose.from_rpy((0, 0, index / 20)) @ MOUNT)
    assert index == 19
    assert streamrig("convert", tmp_path / "bag", "-o", tmp_path / "again") == 0
    assert_same_frames(open_recording(tmp_path / "again").frames(), list(recording.frames()))


def test_run_finds_the_base_and_the_truth_by_itself_and_eval_reads_the_topic(tmp_path, stereo_walk, capsys):
    truth = Folder(stereo_walk).truth().of(MOUNT.inverse())
    dense = range(truth.stamps_ns[0] + 1_000_000, truth.stamps_ns[-1], 7_000_000)
    extra = [(stamp_ns, "/mocap/pose", *bagging.pose_stamped(stamp_ns, truth.at(stamp_ns))) for stamp_ns in dense]
    extra += [(1, "/wheels/pose", *bagging.pose_stamped(1, Pose()))]
    extra += [(1, "/tf_static", *bagging.transforms(0, [("base_link", "optical0", MOUNT)]))]
    bag = bagging.write(tmp_path / "bag", [*bagging.tidy(stereo_walk), *extra])
    assert streamrig("run", bag, "-o", tmp_path / "out") == 0
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    assert metrics["poses"] >= 58 and metrics["end_m"] < 0.03 * metrics["path_m"]
    capsys.readouterr()
    assert streamrig("eval", f"{bag}:/mocap/pose", tmp_path / "out", "--json") == 0
    assert json.loads(capsys.readouterr().out)["ate_m"] == pytest.approx(metrics["ate_m"], abs=1e-8)
    assert streamrig("eval", f"{bag}:/absent", tmp_path / "out") == 2 and "/wheels/pose" in capsys.readouterr().err


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_convert_keeps_the_frames_and_the_truth_and_never_overwrites(tmp_path, stereo_walk, storage):
    folder = Folder(stereo_walk)
    assert streamrig("convert", stereo_walk, "-o", tmp_path / "bag", "--storage", storage) == 0
    bag = open_recording(tmp_path / "bag")
    assert_same_frames(bag.frames(), folder.frames())
    np.testing.assert_allclose(bag.truth().matrices, folder.truth().matrices, atol=1e-12)
    assert streamrig("convert", stereo_walk, "-o", tmp_path / "bag") == 2
    assert [file.name for file in tmp_path.iterdir()] == ["bag"]


def test_an_untidy_bag_gives_the_folders_frames(tmp_path, stereo_walk):
    bag = bagging.write(tmp_path / "bag", bagging.untidy(stereo_walk))
    assert_same_frames(open_recording(bag).frames(), Folder(stereo_walk).frames())


@pytest.mark.parametrize("name", ["euroc_mh01_handheld", "kitti_raw_0001_four_cameras"])
def test_a_real_recording_as_an_untidy_bag_gives_its_folders_trajectory(tmp_path, shared, name):
    whole, folder = shared / "recordings" / name, tmp_path / "folder"
    for camera in whole.glob("cam?"):
        (folder / camera.name).mkdir(parents=True)
        for file in sorted(camera.iterdir())[:30]:
            (folder / camera.name / file.name).symlink_to(file)
    shutil.copy(whole / "camchain.yaml", folder)
    bag = bagging.write(tmp_path / "bag", bagging.untidy(folder))
    assert (
        streamrig("run", bag, "-o", tmp_path / "a")
        == streamrig("run", folder, "--cameras", "0,1", "-o", tmp_path / "b")
        == 0
    )
    ours, expected = (read_tum(tmp_path / out / "trajectory.tum") for out in "ab")
    assert ours.stamps_ns == expected.stamps_ns
    np.testing.assert_array_equal(ours.matrices, expected.matrices)
