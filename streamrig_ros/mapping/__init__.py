"""Dense maps: depth images to points, points to voxels, and PLY files."""
