"""The node and the replayer. Nothing outside this package imports ROS."""
