# An EKF that fuses streamrig's twist with an IMU. robot_localization has not been run on this file.
#
#   ros2 launch streamrig_ros odometry.launch.py config:=robot_localization image_topics:=...
#   ros2 run robot_localization ekf_node --ros-args --params-file <this file>
/**/streamrig:
  ros__parameters:
    publish_tf: false  # The filter broadcasts odom to base_link.

/**/ekf_filter_node:
  ros__parameters:
    frequency: 50.0
    odom_frame: odom
    base_link_frame: base_link
    world_frame: odom
    publish_tf: true
    # Odometry has the images' stamps, so it arrives after newer IMU samples.
    smooth_lagged_data: true
    history_length: 1.0

    # Only the twist. The pose's covariance grows without end, so the filter would come to ignore the pose.
    # Rows: position, orientation, linear velocity, angular velocity, linear acceleration.
    odom0: odom
    odom0_config: [false, false, false,
                   false, false, false,
                   true,  true,  true,
                   true,  true,  true,
                   false, false, false]
    odom0_queue_size: 10

    # Gravity stops roll and pitch from drifting.
    imu0: imu/data
    imu0_config: [false, false, false,
                  true,  true,  false,
                  false, false, false,
                  true,  true,  true,
                  false, false, false]
    imu0_queue_size: 50
