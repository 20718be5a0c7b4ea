# A plain stereo camera on a head or a waist. This has run in simulation, and not on hardware.
# The joints between base_frame and the cameras come from /tf, or from /robot_description and joint_states.
/**:
  ros__parameters:
    image_topics: [stereo/left/image_raw, stereo/right/image_raw]
    base_frame: base_link  # the root of the URDF
    max_speed_m_s: 10.0
