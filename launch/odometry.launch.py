"""Any rig: give `image_topics:=` or `config:=`."""

from launch import LaunchDescription

from streamrig_ros.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("odometry")
