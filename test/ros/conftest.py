import os

import pytest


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
