# The order is the model's: the rectified stereo pair, then the left and the right side camera.
# The side cameras are 90-degree pinhole views with camera_info, or the raw fisheyes as `streamrig convert` writes them.
/**:
  ros__parameters:
    model: kitti360
    image_topics: [image_00/image_raw, image_01/image_raw, image_02/image_raw, image_03/image_raw]
