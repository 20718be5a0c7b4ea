"""Simulated walks as a source for training. They are rendered as they are cached, and never written as images."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig, RigFrame
from streamrig_ros.sensors.kalibr import camchain_text
from streamrig_ros.simulation import Simulation
from streamrig_ros.simulation.platforms import PRESETS, load_platform
from streamrig_ros.simulation.settings import Settings
from streamrig_ros.training.recipe import Walks
from streamrig_ros.training.storage import digest, kept

# For each degree of shake, in cam0: metres along its axes, and radians about them.
_SHAKE = np.array([0.03, 0.01, 0.03, *np.radians([1, 1.5, 1])])


class _Shaken(Simulation):
    """Each rig is off the smooth path by chance, so that the motion must be seen, and cannot be guessed."""

    shake_deg = 0.0

    def T_world_cam(self, stamp_ns: int, camera: int = 0) -> Pose:
        if not self.shake_deg:
            return super().T_world_cam(stamp_ns, camera)
        # It holds for a whole period, so that it neither blurs an image nor parts a rig's cameras.
        period = round((stamp_ns - int(self._stamps_ns[0, 0])) / 1e9 * self.rate_hz)
        shake = Pose.exp(self._rng(99, period).standard_normal(6) * _SHAKE * self.shake_deg)
        return super().T_world_cam(stamp_ns) @ shake @ self.true_rig.cameras[camera].T_cam0_cam


class SimulatedWalk:
    every = 1

    def __init__(self, walks: Walks, root: Path, world: int, seed: int) -> None:
        self.name, self.place = f"{walks.simulate}, world {world}, seed {seed}", f"{walks.simulate}, world {world}"
        known = [each.name for each in fields(Settings) if each.name not in ("world", "seed")]
        if unknown := walks.settings.keys() - known:
            raise InputError(f"{self.name}: unknown setting '{unknown.pop()}'. The simulator has {', '.join(known)}.")
        self._walks, self._settings = walks, Settings(world, seed, **walks.settings)
        self._rig_name = walks.simulate if walks.simulate in PRESETS else root / walks.simulate
        self._platform = load_platform(self._rig_name)

    @cached_property
    def rig(self) -> Rig:
        stated = self._simulation().rig if self._settings.calibration_error_deg else self._platform.rig
        return _resized(stated, self._walks.render_px)

    @cached_property
    def key(self) -> str:
        platform, walks = self._platform, self._walks
        mounted = camchain_text(platform.rig), platform.T_body_cam0.matrix.tolist(), platform.gait, platform.rate_hz
        return digest(_simulators_work(), mounted, self._settings, walks.shake_deg, walks.render_px)

    def __len__(self) -> int:
        return max(1, round(self._settings.seconds * (self._settings.rate_hz or self._platform.rate_hz)))

    def frames(self, wanted: Callable[[int], bool]) -> Iterator[RigFrame]:
        simulation = self._simulation()
        simulation.true_rig = _resized(simulation.true_rig, self._walks.render_px)
        return (simulation.frame(index) for index in range(len(self)) if wanted(index))

    def nearness(self, rig: Rig, grid: int) -> Callable[[RigFrame], Array]:
        coarse = self._simulation()
        pairs = zip(coarse.true_rig.cameras, _resized(rig, 2 * grid).cameras, strict=True)
        coarse.true_rig = Rig(tuple(replace(camera, lens=view.lens) for camera, view in pairs))
        indices = {stamp_ns: index for index, stamp_ns in enumerate(coarse.truth.stamps_ns)}

        def of(frame: RigFrame) -> Array:
            near = np.nan_to_num([1 / coarse.depth(indices[frame.stamp_ns], camera) for camera in range(len(rig))])
            return near.reshape(-1, grid, 2, grid, 2).mean(axis=(2, 4)).reshape(len(rig), -1)

        return of

    def labels(self, folder: Path) -> Callable[[int], Array | None]:
        truth = kept(folder / f"truth-{self.key}.tum", lambda: self._simulation().truth)
        return dict(zip(truth.stamps_ns, truth.matrices, strict=True)).get

    def _simulation(self) -> Simulation:
        simulation = _Shaken(self._rig_name, **vars(self._settings))
        simulation.shake_deg = self._walks.shake_deg
        return simulation


def _resized(rig: Rig, width_px: int) -> Rig:
    lenses = (c.lens.resized(width_px, round(width_px * c.lens.height / c.lens.width)) for c in rig.cameras)
    return Rig(tuple(replace(c, lens=lens) for c, lens in zip(rig.cameras, lenses, strict=True))) if width_px else rig


@cache
def _simulators_work() -> str:
    """A sample of it, indoors and out, so that a changed simulator outdates what was cached."""
    frames = (Simulation(_resized(load_platform("ring").rig, 32), world=world, seconds=9).frame(-1) for world in (0, 1))
    return digest([image.pixels.tobytes() for frame in frames for image in frame.images if image])
