"""Front-end features on disk. A cache's name holds all that decides its content, so a stale one is never found."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from tqdm import tqdm

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.estimators.streamrig.stillness import Glimpse
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig, RigFrame
from streamrig_ros.network.loading import Frontend
from streamrig_ros.network.models import Model
from streamrig_ros.network.preprocessing import Preprocessing, check_count, fit_rig
from streamrig_ros.sensors.kalibr import camchain_text
from streamrig_ros.training.sources import Source
from streamrig_ros.training.storage import digest, read_tensors, write_tensors

T = TypeVar("T")

_KIND = "feature cache"
_SHARD_RIGS = 128


class Cached:
    """One walk. Each rig has `stamps_ns`, `T_base_view`, `contrast`, and perhaps `nearness`."""

    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.rigs, notes = read_tensors(folder / "index.safetensors", _KIND)
        self._shards = [read_tensors(folder / name, _KIND)[0]["features"] for name in notes["shards"]]

    def features(self, index: int) -> Tensor:
        """bfloat16 [C, patches, width]."""
        shard, row = divmod(index, len(self._shards[0]))
        return self._shards[shard][row]


@dataclass(frozen=True)
class Encoder:
    """Turns sources into features of `model`'s views. `key` stands for the front-end's weights and precision.

    With `noise`, in degrees and metres, the front-end is told wrong extrinsics, drawn anew for each rig.
    """

    frontend: Frontend
    model: Model
    key: str
    device: torch.device
    noise: tuple[float, float] = (0.0, 0.0)

    def folder(self, source: Source, cache: Path) -> Path:
        fitted = self._fitted(source)
        # What the views make of one pattern stands for the preprocessing.
        lenses = (camera.lens for camera in source.rig.cameras)
        patterns = (np.resize(np.arange(251, dtype=np.uint8), (lens.height, lens.width)) for lens in lenses)
        sample = [view.render(image)[::7, ::7].tobytes() for view, image in zip(fitted.views, patterns, strict=True)]
        return cache / digest(source.key, self.key, self.model.encoding, self.noise, camchain_text(fitted.rig), sample)

    def views(self, source: Source, frames: Iterable[RigFrame]) -> Iterator[tuple[RigFrame, Array]]:
        """Of each rig that is complete: [C, side, side, 3]."""
        views = self._fitted(source).views
        for frame in frames:
            if all(frame.images):
                yield frame, np.array([v.render(i.pixels) for v, i in zip(views, frame.images, strict=True) if i])

    @torch.no_grad()
    def store(self, source: Source, folder: Path, bar: tqdm) -> None:
        """The index is written last, and marks the cache as whole."""
        fitted, rigs, shards = self._fitted(source), defaultdict[str, list](list), []
        nearness = source.nearness(fitted.rig, self.frontend.encoder.grid)
        calibration, rng = self.frontend.conditioning(fitted.rig), np.random.default_rng(int(source.key, 16))
        # A CPU is fastest with a batch that stays in its cache.
        tokens = 16_384 if self.device.type == "cuda" else 1024
        batch_rigs = min(max(1, tokens // calibration.shape[:2].numel()), _SHARD_RIGS)

        def encoded() -> Iterator[Tensor]:
            for batch in _batched(self.views(source, source.frames(lambda _: True)), batch_rigs):
                for frame, views in batch:
                    rigs["stamps_ns"].append(frame.stamp_ns)
                    rigs["T_base_view"].append((frame.T_base_cam0 @ fitted.views[0].T_cam_view).matrix)
                    rigs["contrast"].append(Glimpse.of(list(views)).contrast)
                    if nearness:
                        rigs["nearness"].append(nearness(frame))
                told = calibration
                if any(self.noise):
                    told = torch.stack([self.frontend.conditioning(noisy(fitted.rig, *self.noise, rng)) for _ in batch])
                images = torch.from_numpy(np.array([views for _, views in batch])).to(self.device)
                yield from self.frontend(images, told).bfloat16().cpu()
                bar.update(len(batch))

        for index, shard in enumerate(_batched(encoded(), _SHARD_RIGS)):
            shards.append(f"{index:05}.safetensors")
            write_tensors(folder / shards[-1], _KIND, {"features": torch.stack(shard)}, {})
        if not rigs:
            raise InputError(f"{source.name}: no rig has an image from every camera. Run `streamrig check` on it.")
        columns = {name: torch.from_numpy(np.array(values)) for name, values in rigs.items()}
        notes = {"source": source.name, "frontend": self.key, "encoding": vars(self.model.encoding), "shards": shards}
        write_tensors(folder / "index.safetensors", _KIND, columns, notes)

    def _fitted(self, source: Source) -> Preprocessing:
        assert self.model.rig
        try:
            check_count(len(source.rig), len(self.model.rig), self.model)
            return fit_rig(source.rig, self.model, exact=False)
        except InputError as error:
            raise InputError(f"{source.name}: {error}") from error


def noisy(rig: Rig, sigma_deg: float, sigma_m: float, rng: Generator) -> Rig:
    """Every camera but the first turned about a random axis, and moved."""
    cameras = list(rig.cameras)
    for index, camera in enumerate(rig.cameras[1:], 1):
        axis = rng.standard_normal(3)
        turn = Pose.exp([0, 0, 0, *axis / np.linalg.norm(axis) * np.radians(rng.normal(0, sigma_deg))])
        cameras[index] = replace(camera, T_cam0_cam=camera.T_cam0_cam @ Pose(turn.R, rng.normal(0, sigma_m, 3)))
    return Rig(tuple(cameras))


def _batched(items: Iterator[T], size: int) -> Iterator[list[T]]:
    return iter(lambda: list(itertools.islice(items, size)), [])
