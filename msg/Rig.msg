# What a rig's cameras saw at one instant, in one message, for an estimator on another computer.

# The rig's stamp, and the optical frame of its first camera.
std_msgs/Header header

# One for each camera, in the rig's order, with its own stamp and frame. Empty data: the camera missed this instant.
sensor_msgs/CompressedImage[] images

# One for each camera, describing the images as they are sent.
sensor_msgs/CameraInfo[] camera_infos
