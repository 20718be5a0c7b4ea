"""The released KITTI-360 model, on its stereo pair and its two side views."""

from launch import LaunchDescription

from streamrig_ros.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("kitti360")
