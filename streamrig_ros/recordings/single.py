"""One camera's images with nothing beside them: a plain folder, or a video file.

Without `--calibration` the lens is only guessed, which is enough for `gct` alone.
"""

from __future__ import annotations

import os
import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import Trajectory, read_tum
from streamrig_ros.geometry.lens import MAX_IMAGE_SIDE
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.recordings.bags.files import natural
from streamrig_ros.recordings.image_files import ImageFiles, read_image
from streamrig_ros.recordings.listing import Listing, image_names
from streamrig_ros.sensors.encodings import declared_size
from streamrig_ros.sensors.feed import guessed_lens
from streamrig_ros.sensors.kalibr import Camchain
from streamrig_ros.sensors.synchroniser import Instant

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".wmv")
_PERIOD_NS = 100_000_000  # where nothing says otherwise
_MOST_UNREADABLE = 300  # frames in a row, before a video is taken to have ended


class _Single(ImageFiles):
    _guessed = False

    def choices(self) -> list[str]:
        return super().choices() + ["No calibration was given, so the lens is unknown."] * self._guessed

    def _cameras(self) -> dict[int, str]:
        return {0: "cam0"}

    def _calibration(self) -> Camchain:
        self._guessed = True
        height, width = self._first_image().shape[:2]
        return Camchain(self.path, Rig((Camera("cam0", guessed_lens(width, height)),)), ("",))

    def _truth(self) -> Trajectory | None:
        return read_tum(file) if (file := self.path / "groundtruth.tum").exists() else None

    @abstractmethod
    def _first_image(self) -> Array: ...


class PlainFolder(_Single):
    kind = "folder of images"

    def choices(self) -> list[str]:
        return super().choices() + ["The names are not stamps, so the images count as 0.1 s apart."] * (not self._named)

    def decode(self, camera: int, item: Path) -> Array:
        pixels = self._read(item)
        if pixels.shape[1::-1] != self._size:
            raise self._misfit(item, *pixels.shape[1::-1])
        return pixels

    def _images(self, name: str) -> Listing:
        listing = Listing(self.path, self._named or {i * _PERIOD_NS: file for i, file in enumerate(self._files)})
        for _, path in listing:  # so that an odd one does not end a long run. EXIF may turn what the header says.
            with path.open("rb") as file:
                if sorted(size := declared_size(file.read(1 << 16))) not in ([0, 0], sorted(self._size)):
                    raise self._misfit(path, *size)
        return listing

    def _first_image(self) -> Array:
        return self._read(self.path / self._files[0])

    @cached_property
    def _files(self) -> list[str]:
        """With 2 before 10."""
        return sorted(image_names(self.path), key=lambda name: (natural(name), name))

    @cached_property
    def _size(self) -> tuple[int, ...]:
        return self._first_image().shape[1::-1]

    @cached_property
    def _named(self) -> dict[int, str]:
        """By stamp, if every name is a Unix time: in nanoseconds, or in seconds with a fraction."""
        stamps = {
            int(Decimal(stem).scaleb(9 * ("." in stem))): name
            for name in self._files
            if re.fullmatch(r"[1-8][0-9]{9}([0-9]{9}|\.[0-9]+)", stem := name.rpartition(".")[0])
        }
        return stamps if len(stamps) == len(self._files) else {}

    def _misfit(self, file: Path, width: int, height: int) -> InputError:
        return InputError(
            f"{file} is {width}x{height}, but {self._files[0]} is {self._size[0]}x{self._size[1]}. "
            "Keep one camera's images, all of one size, in the folder."
        )

    def _read(self, file: Path) -> Array:
        """Without a calibration to describe the sensor's rows, an image is taken as a viewer would show it."""
        pixels = read_image(file)
        if not self._guessed:
            return pixels
        data = file.read_bytes()
        if b"Exif\0\0" in data[: 1 << 16]:
            upright = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
            return pixels if upright is None else cv2.cvtColor(upright, cv2.COLOR_BGR2RGB)
        if data[1:4] == b"PNG" and (data[25] & 4 or b"tRNS" in data[:4096]):
            layers = np.atleast_3d(np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)))
            if layers.shape[2] == 4:
                alpha = layers[..., 3:] / (white := np.iinfo(pixels.dtype).max)
                return (alpha * pixels + (1 - alpha) * white).round().astype(pixels.dtype)
        return pixels


class Video(_Single):
    """Frames that cannot be decoded are left out, with a warning, and the others keep their times."""

    kind = "video"

    def __len__(self) -> int:
        with self._opened() as video:
            return int(np.clip(np.nan_to_num(video.get(cv2.CAP_PROP_FRAME_COUNT)), 1, 1e9))

    def instants(self) -> Iterator[Instant[Any]]:
        with self._opened() as video:
            rate_hz = video.get(cv2.CAP_PROP_FPS)
            period_ns = round(1e9 / rate_hz) if 0.01 < rate_hz < 10_000 else _PERIOD_NS
            stamp_ns, frames, failures, damaged = -period_ns, 0, 0, False
            while failures < _MOST_UNREADABLE:
                decoded, bgr = video.read()
                if not decoded:
                    failures += 1
                    continue
                stated_ns = round(video.get(cv2.CAP_PROP_POS_MSEC) * 1e3) * 1000
                stamp_ns = stated_ns if stated_ns > stamp_ns else stamp_ns + period_ns
                frames, failures, damaged = frames + 1, 0, damaged or failures > 0
                yield Instant(((stamp_ns, bgr),))
        # Some containers only estimate the count, from their length and a rate that may vary.
        if frames and (damaged or (frames < len(self) - 1 and stamp_ns < (len(self) - 3) * period_ns)):
            self._warn(f"{self.path}: damaged or cut off. Only {frames} of its {len(self)} frames could be read.")

    def decode(self, camera: int, item: Any) -> Array:
        return cv2.cvtColor(item, cv2.COLOR_BGR2RGB)

    def _images(self, name: str) -> Listing:
        self._first_image()
        return Listing(self.path, {})

    def _first_image(self) -> Array:
        if (instant := next(self.instants(), None)) is None or instant.members[0] is None:
            raise self._unreadable()
        return instant.members[0][1]

    @contextmanager
    def _opened(self) -> Iterator[cv2.VideoCapture]:
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # It would print a line for every damaged block.
        if not cv2.videoio_registry.hasBackend(cv2.CAP_FFMPEG):
            raise InputError(f"{self.path}: this OpenCV was built without FFmpeg. Extract the frames into a folder.")
        log = getattr(cv2.utils, "logging", cv2)  # Its own warning about a file that it cannot open misleads.
        level = log.setLogLevel(0)
        video = cv2.VideoCapture(str(self.path), cv2.CAP_FFMPEG)
        log.setLogLevel(level)
        try:
            sides = video.get(cv2.CAP_PROP_FRAME_WIDTH), video.get(cv2.CAP_PROP_FRAME_HEIGHT)
            if not (video.isOpened() and max(sides) <= MAX_IMAGE_SIDE):
                raise self._unreadable()
            yield video
        finally:
            video.release()

    def _unreadable(self) -> InputError:
        return InputError(
            f"{self.path}: no frame can be read. It is cut off or damaged, or its codec is unknown here. "
            "Copy it again, or convert it with ffmpeg."
        )
