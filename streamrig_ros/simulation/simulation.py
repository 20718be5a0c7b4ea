"""A rig's walk through a world, and the images that it takes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig, RigFrame, StampedImage
from streamrig_ros.simulation.flaws import Sensor, miscalibrated, shutter
from streamrig_ros.simulation.output import write_folder
from streamrig_ros.simulation.plan import Plan
from streamrig_ros.simulation.platforms import PRESETS, load_platform
from streamrig_ros.simulation.rooms import build_rooms
from streamrig_ros.simulation.scene import Scene, SceneBuilder
from streamrig_ros.simulation.settings import Settings
from streamrig_ros.simulation.streets import build_streets
from streamrig_ros.simulation.view import View
from streamrig_ros.simulation.walk import DRIVING, Walk
from streamrig_ros.simulation.wheels import PERIOD_S, Wheels

START_NS = 1_700_000_000 * 10**9

_NEAR_M = 3.0  # A range at which things are commonly seen, to judge how fast an image moves.
_MAX_INSTANTS = 24
_NECK_PERIOD_S = 4.0
# Each use of chance has its own stream, so that turning one option on changes nothing else.
_WALK, _CALIBRATION, _JITTER, _LOSS, _SENSOR, _NOISE, _WHEELS = range(7)


class Simulation:
    """`rig` is a preset's name, a Kalibr camchain, a URDF or a `Rig`. The keywords are those of `Settings`.

    The attribute `rig` is the calibration that is stated, and `true_rig` the one that takes the images. They are
    the same unless `calibration_error_deg` is set.
    """

    def __init__(self, rig: str | Path | Rig = "ring", **settings: Any) -> None:
        self.settings = options = Settings(**settings)
        self._name = rig if isinstance(rig, str) and rig in PRESETS else "custom"
        self._platform = platform = load_platform(rig)
        self.true_rig, self.rate_hz = platform.rig, options.rate_hz or platform.rate_hz
        self.rig = miscalibrated(self.true_rig, options.calibration_error_deg, self._rng(_CALIBRATION))
        if options.stamp_jitter_ms > (most_ms := 200 / self.rate_hz):
            raise InputError(
                f"stamp_jitter_ms is {options.stamp_jitter_ms:g}, which at {self.rate_hz:g} Hz would mix up one "
                f"instant's images with the next one's. Give at most {most_ms:.3g}, or lower rate_hz."
            )
        plan, self._scene = _world(options.world, options.world % 2 == 1 or platform.gait is DRIVING)
        self._walk = Walk(
            plan,
            platform.gait,
            options.seconds,
            (options.world, options.seed, _WALK),
            standing=options.head_turn_deg > 0,
        )
        legs = platform.gait.stride_m > 0
        self._wheels = Wheels(self._walk, options, self._rng(_WHEELS), legs=legs) if options.wheels else None

        shape = max(1, round(options.seconds * self.rate_hz)), len(self.rig)
        jitter_ns = self._rng(_JITTER).uniform(-1e6, 1e6, shape) * options.stamp_jitter_ms
        self._stamps_ns = START_NS + np.rint(np.arange(shape[0])[:, None] * 1e9 / self.rate_hz + jitter_ns).astype(
            np.int64
        )
        luck = self._rng(_LOSS).random(shape)
        # Every instant keeps an image, and so does every camera: a folder could not show them otherwise.
        self._kept = (luck >= options.dropped) | (luck == luck.max(axis=1, keepdims=True))
        self._kept[0] = True

    @staticmethod
    def moving(rig: str | Path | Rig, **settings: Any) -> Simulation:
        """With the first seed whose walk does not start from rest."""
        walks = (Simulation(rig, seed=seed, **settings) for seed in range(100))
        return next(w for w in walks if not w.T_world_cam(START_NS).near(w.T_world_cam(START_NS + 10**8), 0.03, 180))

    def __len__(self) -> int:
        return len(self._stamps_ns)

    @cached_property
    def truth(self) -> Trajectory:
        """The pose of cam0's optical frame, in a world with z up, at each frame's stamp."""
        stamps_ns = [self._stamp_ns(index) for index in range(len(self))]
        return Trajectory(stamps_ns, [self.T_world_cam(stamp_ns) for stamp_ns in stamps_ns])

    def T_world_cam(self, stamp_ns: int, camera: int = 0) -> Pose:
        """The true pose of a camera, also between frames."""
        T_world_cam0 = self._walk.T_world_body(_seconds(stamp_ns)) @ self.T_body_cam0(stamp_ns)
        return T_world_cam0 @ self.true_rig.cameras[camera].T_cam0_cam

    def neck_rad(self, stamp_ns: int) -> float:
        """How far `head_turn_deg` has turned the rig about the body's z axis."""
        return np.radians(self.settings.head_turn_deg) * np.sin(2 * np.pi * _seconds(stamp_ns) / _NECK_PERIOD_S)

    def T_body_cam0(self, stamp_ns: int) -> Pose:
        mount = self._platform.T_body_cam0
        return Pose.from_rpy((0, 0, self.neck_rad(stamp_ns))) @ mount if self.settings.head_turn_deg else mount

    def T_prior_cam0(self, stamp_ns: int) -> Pose | None:
        """Where the wheels put cam0, in a frame of their own with z up. None without `wheels`."""
        return self._wheels.T_prior_body(_seconds(stamp_ns)) @ self.T_body_cam0(stamp_ns) if self._wheels else None

    def frames(self) -> Iterator[RigFrame]:
        return map(self.frame, range(len(self)))

    def frame(self, index: int) -> RigFrame:
        """Frames can be asked for in any order, and from any thread."""
        index = range(len(self))[index]
        images = (self._image(index, camera) if kept else None for camera, kept in enumerate(self._kept[index]))
        stamp_ns = self._stamp_ns(index)
        return RigFrame(stamp_ns, tuple(images), self.rig, T_prior_base=self.T_prior_cam0(stamp_ns))

    def depth(self, index: int, camera: int) -> Array:
        """float32 [H, W]: metres along each pixel's ray (not along z) at the image's stamp; NaN if there are none."""
        stamp_ns = int(self._stamps_ns[index, camera])
        return self._views[camera].ranges_m(self._scene, _seconds(stamp_ns), self.T_world_cam(stamp_ns, camera))

    def write(self, folder: str | Path, *, depth: bool = False) -> None:
        """A recording that `streamrig run` reads. It replaces an earlier simulation, whole, and nothing else."""
        label = {"rig": self._name, **asdict(self.settings), "rate_hz": float(self.rate_hz), "depth": depth}
        period_ns = round(PERIOD_S * 1e9)
        stamps_ns = list(range(START_NS - 2 * period_ns, int(self._stamps_ns.max()) + period_ns, period_ns))
        poses = list(filter(None, map(self.T_prior_cam0, stamps_ns)))
        prior = Trajectory(stamps_ns, poses) if poses else None
        write_folder(Path(folder), label, self.rig, self.truth, prior, self.frames(), self.depth if depth else None)

    def _rng(self, *stream: int) -> Generator:
        return np.random.default_rng([self.settings.world, self.settings.seed, *stream])

    def _stamp_ns(self, index: int) -> int:
        """That of the first image, as the synchroniser gives it."""
        return int(self._stamps_ns[index, self._kept[index].argmax()])

    @cached_property
    def _views(self) -> list[View]:
        views: dict[Lens, View] = {}
        for camera in self.true_rig.cameras:
            try:
                views[camera.lens] = views.get(camera.lens) or View(camera.lens)
            except ValueError as error:
                raise InputError(f"{camera.name}: {error}. Check its intrinsics against its resolution.") from error
        return [views[camera.lens] for camera in self.true_rig.cameras]

    @cached_property
    def _sensors(self) -> list[Sensor]:
        return [Sensor(self.settings, view.valid, self._rng(_SENSOR, index)) for index, view in enumerate(self._views)]

    def _image(self, index: int, camera: int) -> StampedImage:
        stamp_ns = int(self._stamps_ns[index, camera])
        light = self._views[camera].expose(self._scene, self._instants(stamp_ns, camera))
        pixels = self._sensors[camera].read(light, _seconds(stamp_ns), self._rng(_NOISE, camera, index))
        return StampedImage(stamp_ns, pixels)

    def _instants(self, stamp_ns: int, camera: int) -> Iterator[tuple[float, Pose, Array]]:
        """The renderings that make up an image: about one for each pixel that it moves while the shutter is open."""
        lens = self.true_rig.cameras[camera].lens
        offsets_s, weights = np.zeros(1), np.ones((1, lens.height))
        if half_ns := round((self.settings.blur_ms + self.settings.rolling_shutter_ms) * 5e5):
            motion = self.T_world_cam(stamp_ns - half_ns, camera).inverse() @ self.T_world_cam(
                stamp_ns + half_ns, camera
            )
            moved_px = lens.fx * (np.radians(motion.angle_deg) + motion.distance_m / _NEAR_M)
            offsets_s, weights = shutter(self.settings, lens.height, min(2 + int(moved_px), _MAX_INSTANTS))
        for offset_s, rows in zip(offsets_s, weights, strict=True):
            instant_ns = stamp_ns + round(float(offset_s) * 1e9)
            yield _seconds(instant_ns), self.T_world_cam(instant_ns, camera), rows


def _seconds(stamp_ns: int) -> float:
    return (stamp_ns - START_NS) / 1e9


@lru_cache(maxsize=4)
def _world(number: int, outdoors: bool) -> tuple[Plan, Scene]:
    builder = SceneBuilder(np.random.default_rng([number, outdoors]))
    plan = build_streets(builder) if outdoors else build_rooms(builder)
    return plan, builder.build()
