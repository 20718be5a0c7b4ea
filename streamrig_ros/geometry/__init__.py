"""Poses, lenses, the rig and the frame tree."""
