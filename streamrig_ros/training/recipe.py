"""Every setting of StreamRig's training. The defaults are the paper's, for NCLT."""

from __future__ import annotations

from dataclasses import dataclass, field

from streamrig_ros.network.sizes import Encoding, Sizes
from streamrig_ros.network.small_frontend import CHANNELS
from streamrig_ros.training.optimiser import Schedule


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise ValueError(rule)


@dataclass(frozen=True)
class Walks:
    """A recording at `path`, or simulated walks of the rig `simulate`: one for each of `worlds` and `seeds`.

    `settings` are those of `streamrig run`, or the simulator's. Recordings with one `place` share a world frame.
    """

    path: str = ""
    labels: str = "groundtruth"
    cameras: tuple[int, ...] = ()
    place: str = ""
    settings: dict = field(default_factory=dict)
    simulate: str = ""
    worlds: tuple[int, int] = (0, 0)
    seeds: tuple[int, int] = (0, 0)
    render_px: int = 0
    shake_deg: float = 0.0

    def __post_init__(self) -> None:
        _require(bool(self.path) != bool(self.simulate), "give either a recording's path, or a rig to simulate")
        _require(min(self.render_px, self.shake_deg) >= 0, "render_px and shake_deg must be at least 0")
        _require(all(first <= last for first, last in (self.worlds, self.seeds)), "worlds and seeds are [first, last]")


@dataclass(frozen=True)
class Stage(Schedule):
    """`batch` is for each process. `flow_weight` is that of a head that is trained too, and thrown away."""

    batch: int = 4
    rotation_weight: float = 5.0
    flow_weight: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(min(self.batch - 1, self.rotation_weight, self.flow_weight) >= 0, "batch or a weight is too low")


@dataclass(frozen=True)
class Relocalisation(Stage):
    """Stage I. The least `overlap` of a pair falls from the first value to the second."""

    steps: int = 0
    overlap: tuple[float, float] = (0.5, 0.1)
    revisits: float = 0.5
    extrinsic_noise_deg: float = 1.5
    extrinsic_noise_m: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(all(0 <= share <= 1 for share in (*self.overlap, self.revisits)), "overlap and revisits are 0 to 1")


@dataclass(frozen=True)
class Odometry(Stage):
    """Stage II. A window has from `rigs[0]` to `rigs[1]` rigs, which are from `hops[0]` to `hops[1]` frames apart."""

    steps: int = 36_000
    rigs: tuple[int, int] = (6, 48)
    hops: tuple[int, int] = (1, 6)
    backwards: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(2 <= self.rigs[0] <= self.rigs[1] <= 256, "rigs must be [fewest, most], from 2 to 256")
        _require(1 <= self.hops[0] <= self.hops[1], "hops must be [shortest, longest], from 1")
        _require(0 <= self.backwards <= 1, "backwards must be from 0 to 1")


@dataclass(frozen=True)
class Recipe:
    """docs/training.md says what each setting does."""

    walks: tuple[Walks, ...]
    validation: tuple[Walks, ...] = ()
    hold_out: float = 0.1
    root: str = ""
    cache: str = ""
    rate_hz: float = 0.0
    max_gap_s: float = 0.4
    min_run_s: float = 0.0
    scene_depth_m: float = 5.0

    encoding: Encoding = field(default_factory=Encoding)
    frontend: str = ""
    views: str = ""
    sizes: Sizes = field(default_factory=Sizes)
    start: str = "fresh"
    every_camera: bool = True

    relocalisation: Relocalisation = field(default_factory=Relocalisation)
    odometry: Odometry = field(default_factory=Odometry)
    rig_stride: int = 3
    block_rigs: tuple[int, ...] = ()

    seed: int = 42
    device: str = "auto"
    precision: str = "auto"

    def __post_init__(self) -> None:
        _require(bool(self.walks), "walks is empty")
        _require(0 <= self.hold_out <= 0.5, "hold_out must be from 0 to 0.5")
        _require(min(self.max_gap_s, self.scene_depth_m) > 0, "max_gap_s and scene_depth_m must be above 0")
        _require(min(self.seed, self.rate_hz, self.rig_stride - 1) >= 0, "seed, rate_hz or rig_stride is too low")
        _require(self.precision in ("auto", "float32", "bfloat16"), "precision must be auto, float32 or bfloat16")
        _require(all(2 <= rigs <= 256 for rigs in self.block_rigs), "each of block_rigs must be from 2 to 256")
        _require(self.relocalisation.steps + self.odometry.steps > 0, "neither stage has any steps")
        _require(
            self.start != "matching" or self.encoding.kind == "dinov2", "start: matching needs the dinov2 encoding"
        )
        _require(self.encoding.kind == "dinov2" or self.sizes.width == 768, "map-anything needs a sizes.width of 768")
        _require(
            self.sizes.bridge_layers > 1 or not (self.relocalisation.flow_weight or self.odometry.flow_weight),
            "flow_weight needs at least 2 bridge layers",
        )
        _require(self.sizes.width >= CHANNELS, f"sizes.width must be at least {CHANNELS}")

    @property
    def swept_rigs(self) -> tuple[int, ...]:
        """The block lengths to choose from."""
        most = self.odometry.rigs[1] if self.odometry.steps else 2
        return self.block_rigs or (*(n for n in (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128) if n < most), most)
