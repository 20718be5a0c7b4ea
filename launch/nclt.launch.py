"""The released NCLT model, on the five side cameras of a Ladybug3."""

from launch import LaunchDescription

from streamrig_ros.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("nclt")
