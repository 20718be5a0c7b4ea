# What a rig's cameras saw at one instant, in one message, for an estimator on another computer.

# The rig's stamp, and the optical frame of its first camera.
std_msgs/Header header

# One for each camera, in the rig's order, with its own stamp and frame. Empty data: the camera missed this instant.
sensor_msgs/CompressedImage[] images

# One for each camera. One whose width is 0 has yet to come.
sensor_msgs/CameraInfo[] camera_infos

# Optional: each camera's own topic. It names the camera in warnings, and says whether its images are rectified.
string[] topics

# Optional: each image's size before it was shrunk, which is the size that its calibration describes.
uint32[] full_widths
uint32[] full_heights
