"""One stage of GCT's training, as the loop takes it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from streamrig_ros.network.device import choose_precision
from streamrig_ros.network.gct.model import Gct
from streamrig_ros.training.gct_clips import Clips, Footage, draw_clips
from streamrig_ros.training.gct_loss import absolute_loss, depth_loss, relative_errors, relative_loss
from streamrig_ros.training.gct_settings import GctTraining, Stage
from streamrig_ros.training.loop import Task


class GctTask(Task):
    def __init__(
        self, model: Gct, settings: GctTraining, stage: Stage, training: Sequence[Footage], held_out: Sequence[Footage]
    ) -> None:
        super().__init__()
        self.model, self._held_out = model, held_out
        self._settings, self._stage, self._training = settings, stage, training
        # float16 would need its loss scaled.
        self._lowered = choose_precision(settings.precision, model.device, paper=False) == torch.bfloat16

    def forward(self, rng: Generator, progress: float) -> dict[str, Tensor]:
        settings, (shortest, longest), bounds = self._settings, self._stage.frames, self._stage.window
        frames = min(longest, int(shortest + progress * (longest + 1 - shortest)))
        window = int(rng.integers(*bounds, endpoint=True)) if bounds else None
        clips = self._draw(self._training, rng, max(1, settings.batch_frames // frames), frames)
        count = min(frames, settings.depth_frames or frames)
        dense = slice(first := int(rng.integers(frames - count, endpoint=True)), first + count)
        with torch.autocast(self.model.device.type, torch.bfloat16, enabled=self._lowered):
            encodings, depths = self.model(clips.images, settings.anchors, window, settings.iterations, dense)
        depth, absolute = depth_loss(depths, clips.depths[:, dense]), absolute_loss(encodings, clips.encodings)
        relative = relative_loss(encodings[:, :, -1], clips.encodings, window or frames)
        loss = depth + settings.pose_weight * (absolute + relative)
        return {"loss": loss, "depth": depth, "absolute": absolute, "relative": relative}

    def validate(self) -> dict[str, float]:
        """Errors on the longest clips, and each as a share of that of the best guess that ignores the images."""
        settings, frames, window = self._settings, self._stage.frames[1], self._stage.window
        rng, at_once, parts = np.random.default_rng(0), max(1, settings.batch_frames // frames), []
        for _ in range(-(-settings.validation_clips // at_once)):
            clips, last = self._draw(self._held_out, rng, at_once, frames), slice(frames - 1, frames)
            poses, depths = self.model(clips.images, settings.anchors, window and window[1], settings.iterations, last)
            grids = (torch.nn.functional.interpolate(z, (28, 42)) for z in (depths[:, :, 0], clips.depths[:, last]))
            parts.append((poses[:, :, -1], clips.encodings, *grids))
        poses, true_poses, z, true_z = (torch.cat(part) for part in zip(*parts, strict=True))
        ours = _errors(poses, true_poses, z, true_z)
        # The guesses are fitted to these very clips: a pose for each place in a clip, and one depth.
        guessed = _errors(true_poses.median(dim=0).values.expand_as(poses), true_poses, _best_depth(true_z), true_z)
        figures = dict(zip(("position", "rotation_deg", "depth"), ours, strict=True))
        # A rolling camera's floor is always in one place, so a fixed depth image is a much better guess than a number.
        pictured = _errors(poses, true_poses, true_z.nanmedian(dim=0).values, true_z)[2]
        figures["depth_image_share"] = ours[2] / max(pictured, 1e-9)
        starts = torch.arange(frames - 1, device=poses.device)
        offsets, angles = relative_errors(poses, true_poses, starts, starts + 1)
        # Most of each error lies on one axis, so that axis sets the figure.
        figures["step_sigma_units"] = float(offsets.square().mean(dim=(0, 1)).max().sqrt())
        figures["step_sigma_deg"] = float(angles.square().mean().sqrt().rad2deg())
        shares = (error / max(guess, 1e-9) for error, guess in zip(ours, guessed, strict=True))
        return figures | dict(zip(("position_share", "rotation_share", "depth_share"), shares, strict=True))

    def _draw(self, walks: Sequence[Footage], rng: Generator, count: int, frames: int) -> Clips:
        settings = self._settings
        clips = draw_clips(walks, rng, count, frames, settings.anchors, settings.stride, augment=self.training)
        return Clips(*(part.to(self.model.device) for part in clips))


def _errors(poses: Tensor, true_poses: Tensor, z: Tensor, true_z: Tensor) -> list[float]:
    """The means of each frame's offset and angle from where it truly is in the first, and of depth's relative error."""
    later = torch.arange(1, poses.shape[1], device=poses.device)
    offsets, angles = relative_errors(poses, true_poses, torch.zeros_like(later), later)
    return [float(x) for x in (offsets.norm(dim=-1).mean(), angles.mean().rad2deg(), (z / true_z - 1).abs().nanmean())]


def _best_depth(z: Tensor) -> Tensor:
    """The least relative error is at the median that weighs each depth by its inverse."""
    values = torch.cat([z[z.isfinite()], z.new_ones(1)]).sort().values
    weights = (1 / values.double()).cumsum(0)
    return values[torch.searchsorted(weights, weights[-1] / 2)]
