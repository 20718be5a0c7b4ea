# The Unitree G1, with the infrared pair of the RealSense D435 in its head. This has not run on the hardware.
# docs/robot.md has the commands. The three joints of the waist must be in joint_states or /tf.
/**/streamrig:
  ros__parameters:
    image_topics: [/camera/d435/infra1/image_rect_raw, /camera/d435/infra2/image_rect_raw]
    base_frame: pelvis
    max_speed_m_s: 10.0

# For realsense2_camera_node, started under this name.
/camera/d435:
  ros__parameters:
    camera_name: d435  # so that the driver hangs its optical frames on d435_link, where the G1's URDF ends
    enable_infra1: true
    enable_infra2: true
    enable_color: false
    enable_depth: false
    depth_module.infra_profile: 848x480x30
    depth_module.emitter_enabled: 0  # The projector's dots move with the camera, and would be tracked.
