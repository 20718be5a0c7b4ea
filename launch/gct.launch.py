"""The Geometric Context Transformer: pose and dense depth from one camera."""

from launch import LaunchDescription

from streamrig_ros.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("gct")
