"""Cameras on a head or a waist that moves: a plain stereo camera, or with `config:=unitree_g1` that robot's."""

from launch import LaunchDescription

from streamrig_ros.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("humanoid")
