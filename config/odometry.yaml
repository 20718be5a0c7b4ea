# A stereo camera with camera_info, mounted on base_link by TF or a URDF. docs/settings.md lists every setting.
/**:
  ros__parameters:
    image_topics: [cam0/image_raw, cam1/image_raw]
