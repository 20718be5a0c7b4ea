from types import SimpleNamespace as Fields

import cv2
import numpy as np
import pytest

from streamrig_ros.errors import InputError
from streamrig_ros.sensors.encodings import BitDepth, decode_message

RGB = np.random.default_rng(0).integers(0, 256, (6, 8, 3), dtype=np.uint8)
ALPHA = np.full((6, 8, 1), 7, np.uint8)


def decode(message):
    return BitDepth().to_8_bits([decode_message(message, "t")])[0]


def message(values, encoding, padding=0, big=False, height=6):
    rows = values.astype(values.dtype.newbyteorder(">" if big else "<")).reshape(len(values), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=99)
    return Fields(data=rows.tobytes(), encoding=encoding, width=8, height=height, step=rows.shape[1], is_bigendian=big)


@pytest.mark.parametrize(("padding", "bits", "big"), [(0, 8, False), (3, 8, True), (0, 16, False), (5, 16, True)])
@pytest.mark.parametrize(
    ("order", "values", "expected"),
    [
        ("mono", RGB[..., 0], RGB[..., 0]),
        ("rgb", RGB, RGB),
        ("bgr", RGB[..., ::-1], RGB),
        ("rgba", np.dstack([RGB, ALPHA]), RGB),
        ("bgra", np.dstack([RGB[..., ::-1], ALPHA]), RGB),
    ],
)
def test_plain_encodings(order, values, expected, padding, bits, big):
    values = values.astype(np.uint16) * 256 + 3 if bits == 16 else values
    np.testing.assert_array_equal(decode(message(values, f"{order}{bits}", padding, big)), expected)


@pytest.mark.parametrize("bits", [10, 12])
def test_a_sensors_low_bits_fill_the_range(bits):
    values = RGB[..., 0].astype(np.uint16) << (bits - 8)
    np.testing.assert_array_equal(decode(message(values, "mono16")), RGB[..., 0])


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_patterns_name_the_first_cell(pattern):
    colour = {"r": 200, "g": 120, "b": 40}
    mosaic = np.tile(np.array([colour[c] for c in pattern], np.uint8).reshape(2, 2), (3, 4))
    assert (decode_message(message(mosaic, f"bayer_{pattern}8"), "t") == (200, 120, 40)).all()
    png = Fields(format=f"bayer_{pattern}8; png compressed bayer_{pattern}8", data=cv2.imencode(".png", mosaic)[1])
    assert (decode_message(png, "t") == (200, 120, 40)).all()


Y, U, V = 81, 90, 240  # red, in BT.601's video range


@pytest.mark.parametrize(
    ("encoding", "rows"),
    [
        *((name, [[U, Y, V, Y] * 4] * 6) for name in ("uyvy", "yuv422")),
        *((name, [[Y, U, Y, V] * 4] * 6) for name in ("yuyv", "yuv422_yuy2")),
        ("nv12", [[Y] * 8] * 6 + [[U, V] * 4] * 3),
        ("nv21", [[Y] * 8] * 6 + [[V, U] * 4] * 3),
        ("nv24", [[Y] * 8] * 6 + [[U, V] * 4] * 12),
    ],
)
def test_the_yuv_family(encoding, rows):
    decoded = decode_message(message(np.array(rows, np.uint8), encoding), "t")
    np.testing.assert_allclose(decoded, np.broadcast_to((255, 0, 0), (6, 8, 3)), atol=2)


def test_compressed_colour_is_rgb():
    png = Fields(format="rgb8; png compressed bgr8", data=cv2.imencode(".png", RGB[..., ::-1])[1].tobytes())
    np.testing.assert_array_equal(decode_message(png, "t"), RGB)


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_cut_off_file_is_refused(suffix, share):
    data = cv2.imencode(suffix, np.random.default_rng(0).integers(0, 256, (200, 200), dtype=np.uint8))[1].tobytes()
    with pytest.raises(InputError, match="/cam: not a readable"):
        decode_message(Fields(format="", data=data[: int(share * len(data))]), "/cam")


def test_bad_messages_name_their_topic_and_fault():
    with pytest.raises(InputError, match="/cam: 144 bytes cannot be 8x7"):
        decode_message(message(RGB, "rgb8", height=7), "/cam")
    with pytest.raises(InputError, match="cannot be 8x6 rgb8 with step 8"):
        decode_message(message(RGB[..., 0], "rgb8"), "/cam")
    with pytest.raises(InputError, match="cannot decode '32FC1'"):
        decode_message(message(RGB, "32FC1"), "/cam")


def test_the_depth_of_16_bit_images_is_shared_by_the_rig_and_never_flickers():
    depth, dim, bright = BitDepth(), np.array([[600, 1023]], np.uint16), np.array([[600, 1024]], np.uint16)
    assert [image[0, 0] for image in depth.to_8_bits([dim, bright])] == [37, 37]
    assert depth.to_8_bits([dim, None])[0][0, 0] == 37


@pytest.mark.parametrize(
    ("suffix", "at", "claim"),
    [(".png", b"IHDR", b"IHDR\0\0\x75\x30"), (".jpg", b"\xff\xc0", b"\xff\xc0\0\x11\x08\x75\x30")],
)
def test_an_image_that_claims_to_be_huge_is_refused_unread(suffix, at, claim):
    data = cv2.imencode(suffix, RGB)[1].tobytes()
    start = data.index(at)
    with pytest.raises(InputError, match=r"30000.*limit is 12288"):
        decode_message(Fields(format="", data=data[:start] + claim + data[start + len(claim) :]), "/cam")
