"""What a YAML file with `network: gct` holds."""

from __future__ import annotations

from dataclasses import astuple, dataclass

from streamrig_ros.network.dinov2 import PATCH
from streamrig_ros.network.gct.aggregator import HEAD
from streamrig_ros.network.gct.model import Sizes
from streamrig_ros.training.optimiser import Schedule


@dataclass(frozen=True)
class Source:
    """A recording `folder` with truth and depth, or else a simulated walk for each of the `seeds` in each world.

    `seeds` is the first and the last. Without a `rig`, a pinhole of the network's size rolls along.
    """

    folder: str = ""
    worlds: tuple[int, ...] = ()
    seeds: tuple[int, int] = (0, 0)
    rig: str = ""
    across_deg: float = 90.0
    seconds: float = 40.0
    rate_hz: float = 5.0

    def __post_init__(self) -> None:
        if bool(self.folder) == bool(self.worlds):
            raise ValueError("give either a folder or worlds")
        if not (10 <= self.across_deg <= 150 and self.seeds[0] <= self.seeds[1]):
            raise ValueError("across_deg must be 10 to 150, and seeds a first and a last")


@dataclass(frozen=True)
class Stage:
    """Clips grow from the first of `frames` to the second. Each step draws its `window` between two bounds."""

    schedule: Schedule
    frames: tuple[int, int]
    window: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if not all(2 <= low <= high for low, high in (self.frames, self.window or (2, 2))):
            raise ValueError("frames and window each take two numbers, from 2 and rising")


@dataclass(frozen=True)
class GctTraining:
    training: tuple[Source, ...]
    validation: tuple[Source, ...]
    full: Stage
    masked: Stage
    start: str = ""
    sizes: Sizes = Sizes()
    image: tuple[int, int] = (518, 378)
    anchors: int = 8
    iterations: int = 4
    stride: int = 2
    batch_frames: int = 48
    depth_frames: int = 0
    pose_weight: float = 5.0
    validation_clips: int = 128
    recompute: bool = False
    seed: int = 0
    device: str = "auto"
    precision: str = "auto"

    def __post_init__(self) -> None:
        sizes, counts = self.sizes, (self.anchors, self.iterations, self.stride, self.validation_clips)
        rules = {
            "training and validation each need a source": self.training and self.validation,
            "masked needs a window, and full takes none": self.masked.window and not self.full.window,
            "masked.frames must reach twice the anchors": self.masked.frames[1] >= 2 * self.anchors,
            f"each side of image must be a multiple of {PATCH}": all(n > 0 and not n % PATCH for n in self.image),
            "image cannot be higher than wide": self.image[1] <= self.image[0],
            "anchors, iterations, stride and validation_clips must be at least 1": min(counts) >= 1,
            "depth_frames and seed cannot be negative": min(self.depth_frames, self.seed) >= 0,
            "precision is auto, float32 or bfloat16": self.precision in ("auto", "float32", "bfloat16"),
            "every size must be at least 1": all(n > 0 for n in astuple(sizes) if isinstance(n, int)),
            f"sizes.width must be a multiple of {HEAD}, and dpt_width of 8": not (
                sizes.width % HEAD or sizes.dpt_width % 8
            ),
            "sizes.dpt_channels takes four multiples of 4": [n > 0 and not n % 4 for n in sizes.dpt_channels]
            == [True] * 4,
        }
        if broken := [rule for rule, kept in rules.items() if not kept]:
            raise ValueError(broken[0])
