import os

import pytest
from gct.conftest import tiny, tiny_file  # noqa: F401


@pytest.fixture(scope="session")
def ros():
    rclpy = pytest.importorskip("rclpy", reason="needs ROS 2: run `make setup`")
    from streamrig_ros.ros import runtime

    os.environ.update(runtime.local_only())
    with runtime.ros([]):
        yield rclpy


@pytest.fixture
def client(ros, tmp_path):
    from ros.client import Client

    client = Client(tmp_path)
    yield client
    client.close()


@pytest.fixture(scope="module")
def robot(ros, tmp_path_factory):
    """One node for all of a module's tests, each of which begins with `restart` or `ready`."""
    from ros.client import Client

    client = Client(tmp_path_factory.mktemp("robot"))
    client.start(autostart=False)
    yield client
    client.close()


@pytest.fixture(scope="session")
def frames(stereo_walk):
    from streamrig_ros.recordings.folder import Folder

    return list(Folder(stereo_walk).frames())


@pytest.fixture(scope="session")
def assert_follows(stereo_walk):
    """That poses of the base, from the stereo walk's first rig on, are true to 3 % of the way."""
    from ros.samples import MOUNT

    from streamrig_ros.evaluation.metrics import evaluate
    from streamrig_ros.recordings.folder import Folder

    truth = Folder(stereo_walk).truth().of(MOUNT.inverse())

    def check(trajectory):
        figures = evaluate(truth, trajectory)
        assert figures["path_m"] > 0.3 and figures["end_m"] < 0.03 * figures["path_m"], figures

    return check
