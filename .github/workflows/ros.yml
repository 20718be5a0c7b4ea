# This workflow has not run yet.
name: ROS 2

on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        distribution: [humble, jazzy]
    container:
      image: ros:${{ matrix.distribution }}-ros-base
      options: --shm-size=2g
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu  # A runner has no GPU, and no room for CUDA.
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/streamrig_ros
      - name: Build
        run: |
          source /opt/ros/${{ matrix.distribution }}/setup.bash
          apt-get update
          rosdep update
          rosdep install --from-paths src --ignore-src -y
          make -C src/streamrig_ros setup
          colcon build
      - name: Test
        run: |
          source install/setup.bash
          make -C src/streamrig_ros test-ros
          make -C src/streamrig_ros test
