# The order is the model's: Cam1 is its reference and looks 71 degrees to the left, and Cam5 looks forward.
# Images are pinhole views with camera_info: the dataset's own, undistorted and lying on their side, or any others
# that cover the same 90 degrees from the same places.
/**:
  ros__parameters:
    model: nclt
    image_topics: [Cam1/image_raw, Cam2/image_raw, Cam3/image_raw, Cam4/image_raw, Cam5/image_raw]
