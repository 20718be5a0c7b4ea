"""Stored rigs, read and written without ROS."""
