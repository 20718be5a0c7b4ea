"""What a back-end was trained on. A model folder says so itself, and a released file does not."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.network.frontend import SIDE
from streamrig_ros.network.noise import Noise
from streamrig_ros.network.sizes import Encoding, Sizes
from streamrig_ros.network.views import (
    LADYBUG_LENS,
    RIGHT_ANGLE_LENS,
    View,
    fisheye_view,
    ladybug_view,
    square_view,
)


@dataclass(frozen=True, kw_only=True)
class Card:
    """What a model folder's model.yaml says.

    `hop_m` bounds the distance between successive rigs in training, and `reach_m` that from the anchor. Views with
    less contrast than `min_contrast` are not shown to the network. `doubt` is why training found the model unfit.
    """

    sha256: str = ""
    frontend_sha256: str = ""
    encoding: Encoding = field(default_factory=Encoding)
    views: str = ""
    sizes: Sizes = field(default_factory=Sizes)
    block_rigs: int
    rig_stride: int
    spacing_s: float
    max_gap_s: float
    hop_m: tuple[float, float]
    reach_m: float
    min_contrast: float = 1.0
    noise: Noise = field(default_factory=Noise)
    doubt: str = ""

    def __post_init__(self) -> None:
        if not 2 <= self.block_rigs <= 256 or min(self.rig_stride, self.spacing_s, self.max_gap_s, self.reach_m) <= 0:
            raise ValueError("block_rigs must be from 2 to 256, and the stride, spacing, gap and reach above 0")


@dataclass(frozen=True)
class Model(Card):
    """`rig` holds the trained views. `dataset_view(lens, exact)` is the authors' preprocessing, for a lens that is one
    of the dataset `views`. Their evaluation starts afresh after a gap longer than `run_gap_s`."""

    name: str
    rig: Rig | None = None
    dataset_view: Callable[[Lens, bool], View | None] = lambda lens, exact: None
    run_gap_s: float = math.inf
    file: str = ""

    @property
    def measured(self) -> bool:
        """Whether `streamrig train` made it, so that its noise is known and not assumed."""
        return bool(self.frontend_sha256)


def _nclt_view(lens: Lens, exact: bool) -> View | None:
    return ladybug_view(lens, exact=exact) if lens.undistorted and (lens.width, lens.height) == (1616, 1232) else None


def _kitti360_view(lens: Lens, exact: bool) -> View | None:
    if lens.undistorted and (lens.width, lens.height) == (1408, 376):
        return square_view(lens)
    return fisheye_view(lens) if lens.model == "omni" and (lens.width, lens.height) == (1400, 1400) else None


def _camera(name: str, lens: Lens, *rows: tuple[float, float, float, float]) -> Camera:
    return Camera(name, lens, Pose.from_matrix(rows) if rows else Pose())


_KITTI360_PAIR = Lens(SIDE, SIDE, 329.18126, 329.18126, 112.02946, 142.24569)

# The extrinsics follow from the datasets' published calibrations.
_NCLT_RIG = Rig((
    _camera("Cam1", LADYBUG_LENS),
    _camera("Cam2", LADYBUG_LENS,
            (0.3112408, -0.0011782, -0.9503304, -0.0407305),
            (-0.0016366, 0.9999971, -0.0017758, 0.0001883),
            (0.9503297, 0.0021080, 0.3112379, -0.0273914)),
    _camera("Cam3", LADYBUG_LENS,
            (-0.8072055, 0.0007153, -0.5902701, -0.0277404),
            (-0.0002609, 0.9999987, 0.0015686, 0.0005615),
            (0.5902705, 0.0014202, -0.8072042, -0.0746107)),
    _camera("Cam4", LADYBUG_LENS,
            (-0.8112568, -0.0061286, 0.5846579, 0.0215749),
            (-0.0016269, 0.9999649, 0.0082245, 0.0011620),
            (-0.5846878, 0.0057210, -0.8112382, -0.0767949)),
    _camera("Cam5", LADYBUG_LENS,
            (0.3060105, -0.0049259, 0.9520154, 0.0387605),
            (0.0052224, 0.9999803, 0.0034955, 0.0008618),
            (-0.9520138, 0.0039021, 0.3060302, -0.0307324)),
))  # fmt: skip
_KITTI360_RIG = Rig((
    _camera("image_00", _KITTI360_PAIR),
    _camera("image_01", _KITTI360_PAIR,
            (0.9999998, 0.0000007, 0.0000002, 0.5941834),
            (-0.0000004, 0.9999994, 0.0000004, -0.0000001),
            (-0.0000006, 0.0000007, 1.0000004, -0.0000002)),
    _camera("image_02", RIGHT_ANGLE_LENS,
            (0.0069969, 0.0121566, -0.9999011, -0.1871430),
            (-0.1053846, 0.9943665, 0.0113516, -0.3305411),
            (0.9944071, 0.1052956, 0.0082388, -0.8805551)),
    _camera("image_03", RIGHT_ANGLE_LENS,
            (-0.0629652, 0.0027502, 0.9980114, 0.7075985),
            (0.1020851, 0.9947686, 0.0036997, -0.3328478),
            (-0.9927811, 0.1021159, -0.0629168, -0.9396724)),
))  # fmt: skip

RELEASED = {
    "nclt": Model(
        "nclt",
        block_rigs=24,
        rig_stride=3,
        spacing_s=0.6,
        max_gap_s=1.2,
        hop_m=(0.2, 1.4),
        reach_m=40,
        rig=_NCLT_RIG,
        views="nclt",
        dataset_view=_nclt_view,
        file="NCLT-StreamRig.pth",
        sha256="fecf70174dfdb24199bf41444eec7e76022c5c77e0f46592a34113c5dfeabfb9",
    ),
    "kitti360": Model(
        "kitti360",
        block_rigs=3,
        rig_stride=3,
        spacing_s=0.3,
        max_gap_s=0.5,
        hop_m=(1.0, 4.5),
        reach_m=20,
        rig=_KITTI360_RIG,
        views="kitti360",
        dataset_view=_kitti360_view,
        run_gap_s=0.5,
        file="KITTI360-StreamRig.pth",
        sha256="99fe8b7e033a0884dff1ae9870027398e1bcdc306c270bb292e1c665c1bf04be",
    ),
}

# For a file of unknown origin: a block length and a spacing that both published recipes train on.
BARE = Model("the model", block_rigs=3, rig_stride=1, spacing_s=0.3, max_gap_s=1.2, hop_m=(0.1, 4.5), reach_m=20)
