"""From the bytes of image messages and files to pixels of 8 or 16 bits: grey [H, W] or RGB [H, W, 3]."""

from __future__ import annotations

import struct
from typing import Any

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.lens import MAX_IMAGE_SIDE

# ROS names a Bayer pattern by its first 2x2 cell; OpenCV, by the cell one pixel down and right.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
_ORDERS: dict[str, tuple[int, int | None]] = {
    "mono": (1, None),
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
} | {f"bayer_{pattern}": (1, conversion) for pattern, conversion in _BAYER.items()}

# For each encoding: bytes in a value, values in a pixel, and the conversion to RGB.
_PACKED: dict[str, tuple[int, int, int | None]] = {
    **{f"{order}{8 * size}": (size, *layout) for order, layout in _ORDERS.items() for size in (1, 2)},
    **dict.fromkeys(("uyvy", "yuv422"), (1, 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), (1, 2, cv2.COLOR_YUV2RGB_YUYV)),
    "8uc1": (1, 1, None),
    "8uc3": (1, 3, cv2.COLOR_BGR2RGB),
}
_JPEG = b"\xff\xd8"
_PLANAR = ("nv12", "nv21", "nv24")


def decodable(encoding: str) -> bool:
    return encoding.lower() in (*_PACKED, *_PLANAR)


def decode_message(message: Any, source: str) -> Array:
    """A `sensor_msgs/Image` or `CompressedImage`, or any object with the same fields."""
    if hasattr(message, "format"):
        return decode_compressed(message.data, source, message.format)
    _check_size(message.width, message.height, source)
    try:
        return _decode_raw(message)
    except (ValueError, cv2.error) as error:
        shape = f"{message.width}x{message.height} {message.encoding} with step {message.step}"
        raise InputError(f"{source}: {len(message.data)} bytes cannot be {shape}. Check the camera driver.") from error
    except KeyError as error:
        known = ", ".join([*_PACKED, *_PLANAR])
        raise InputError(f"{source}: cannot decode '{message.encoding}'. Publish one of {known}.") from error


def decode_compressed(data: Any, source: str, image_format: str = "") -> Array:
    """The bytes of a JPEG, PNG or other image file. `image_format` is that of a `CompressedImage`."""
    data = bytes(data)
    _check_size(*declared_size(data), source)
    # OpenCV 4 fills the rest of such a JPEG with grey.
    cut_off = data.startswith(_JPEG) and data.rfind(b"\xff\xd9") < data.find(b"\xff\xda")
    try:
        # Unchanged, because a calibration describes the sensor's rows, whatever EXIF says is up.
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    if cut_off or pixels is None or pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{source}: not a readable 8- or 16-bit image; it may be cut off. Replace or remove it.")
    if pixels.ndim == 3:
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
    # compressed_image_transport leaves a Bayer mosaic as it is, and names it first in the format.
    mosaic = _BAYER.get(image_format[6:10]) if image_format.startswith("bayer_") else None
    return pixels if mosaic is None else cv2.cvtColor(pixels, mosaic)


def _check_size(width: int, height: int, source: str) -> None:
    if max(width, height) > MAX_IMAGE_SIDE:
        raise InputError(
            f"{source}: an image is {width}x{height}, and the limit is {MAX_IMAGE_SIDE} a side. Shrink it."
        )


def declared_size(data: bytes) -> tuple[int, int]:
    """From the header of a PNG or JPEG, a few bytes of which can claim gigabytes. OpenCV caps the other formats."""
    if data[:4] == b"\x89PNG" and len(data) >= 24:
        return struct.unpack_from(">II", data, 16)
    at = 2 if data.startswith(_JPEG) else len(data)
    while at + 9 <= len(data) and data[at] == 0xFF:
        marker, length, _, height, width = struct.unpack_from(">BHBHH", data, at + 1)
        if 0xC0 <= marker <= 0xC3:  # the start of the frame
            return width, height
        at += 2 + length
    return 0, 0


def _decode_raw(message: Any) -> Array:
    encoding, width, height, step = message.encoding.lower(), message.width, message.height, message.step
    data = np.frombuffer(message.data, np.uint8)
    if not width or not height:
        raise ValueError
    if encoding in _PLANAR:
        return _decode_planar(data, encoding, width, height, step)
    size, channels, conversion = _PACKED[encoding]
    rows = data[: height * step].reshape(height, step)[:, : width * channels * size]
    values = np.ascontiguousarray(rows).view(f"{'>' if message.is_bigendian else '<'}u{size}")
    pixels = values.astype(f"=u{size}", copy=False).reshape(
        (height, width, channels) if channels > 1 else (height, width)
    )
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _decode_planar(data: Array, encoding: str, width: int, height: int, step: int) -> Array:
    """A plane of luma, then one of interleaved chroma."""
    if encoding != "nv24":
        planes = data[: height * 3 // 2 * step].reshape(height * 3 // 2, step)[:, :width]
        return cv2.cvtColor(planes, cv2.COLOR_YUV2RGB_NV12 if encoding == "nv12" else cv2.COLOR_YUV2RGB_NV21)
    luma = data[: height * step].reshape(height, step)[:, :width]
    chroma = data[height * step : 3 * height * step].reshape(height, 2 * step)[:, : 2 * width]
    # OpenCV has no video-range 4:4:4 conversion. Each pixel, doubled, is a YUYV pair.
    pairs = np.stack([luma, chroma[:, ::2], luma, chroma[:, 1::2]], axis=-1).reshape(height, 2 * width, 2)
    return np.ascontiguousarray(cv2.cvtColor(pairs, cv2.COLOR_YUV2RGB_YUYV)[:, ::2])


class BitDepth:
    """Many drivers put 10 or 12 bits in the low end of 16, which a plain shift would turn black.

    The depth is the least that has held all of a rig's images so far, so that brightness does not flicker with it.
    """

    def __init__(self) -> None:
        self._bits = 10

    def to_8_bits(self, images: list[Array | None]) -> list[Array | None]:
        for image in images:
            if image is not None and image.itemsize > 1:
                self._bits = max(self._bits, (int(image.max()).bit_length() + 1) // 2 * 2)
        return [i if i is None or i.itemsize == 1 else (i >> (self._bits - 8)).astype(np.uint8) for i in images]
