"""What is known about one camera's images."""

from __future__ import annotations

from dataclasses import dataclass

from streamrig_ros.errors import InputError
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.sensors.camera_info import CameraInfo


@dataclass
class Feed:
    """`name` is the images' topic or folder. `full_size` is their size as calibrated, if they were shrunk since."""

    name: str
    info_name: str = ""
    frame_id: str = ""
    info: CameraInfo | None = None
    size: tuple[int, int] | None = None
    full_size: tuple[int, int] | None = None

    def bad_info(self, error: ValueError) -> InputError:
        return InputError(
            f"{self.info_name} does not fit {self.name}: {error}. Correct it, or give a calibration file."
        )


def guessed_lens(width: int, height: int) -> Lens:
    """For a camera without a calibration, which only `gct` can use."""
    focal = 0.8 * max(width, height)
    return Lens(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2, guessed=True)


def lens_words(lens: Lens) -> str:
    if lens.guessed:
        return f"{lens.width}x{lens.height}, not calibrated"
    distortion = " with distortion" if any(lens.distortion) else ""
    return f"{lens.width}x{lens.height} {lens.model}{distortion}, focal length {lens.fx:.1f} px"


def info_topic_of(image_topic: str) -> str:
    """Its sibling, as image_transport has it."""
    namespace, slash, _ = image_topic.removesuffix("/compressed").rpartition("/")
    return f"{namespace}{slash}camera_info"
