"""Multi-camera odometry for ROS 2."""

from pkgutil import extend_path

# rosidl generates `streamrig_ros.msg` in the install space; this lets a source checkout find it.
__path__ = extend_path(__path__, __name__)
