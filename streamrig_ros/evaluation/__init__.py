"""Trajectory files and their errors against the truth."""
