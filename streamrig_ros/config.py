"""Every setting, once. The ROS parameters, `--set`, the validation and the table in the docs all come from here."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from streamrig_ros.errors import InputError
from streamrig_ros.files import read_yaml
from streamrig_ros.setting import check_settings, setting

Names = tuple[str, ...]

BASE_FRAME = "base_link"


@dataclass(frozen=True)
class Config:
    """Values may also be given as a user types them: `"3"` for 3, `"a,b"` for a list. Bad ones raise InputError."""

    # Cameras and frames
    image_topics: Names = setting((), "Raw or compressed image topics; the first is cam0. Empty: read `rig`.")
    camera_info_topics: Names = setting((), "One for each image topic. Empty: each image topic's sibling.")
    camera_frames: Names = setting((), "Each camera's optical frame. Empty: the images' `frame_id`.")
    calibration: Names = setting((), "Calibration files, which beat TF and camera_info; a URDF; or both.")
    urdf: str = setting("", "A URDF file, read in place of `/robot_description`.")
    rectified: str = setting(
        "auto",
        "Whether images are rectified (P) or raw (K, D). `auto`: rectified if the topic has `rect` in its name.",
        choices=("auto", "true", "false"),
    )
    optical_frames: bool = setting(
        True, "False if the cameras' frames have x forward and z up, as in a URDF without optical frames."
    )
    base_frame: str = setting(
        "", "The frame whose pose is given. Empty: `base_link` in the node, and the recording's own offline."
    )
    odom_frame: str = setting("odom", "The fixed frame, which starts where the base does.")
    odom_topic: str = setting("odom", "Where odometry is published. Change it if `prior_topic` is `odom`.")
    publish_tf: bool = setting(True, "Broadcast `odom_frame` to `base_frame`.")

    # Estimation
    estimator: str = setting(
        "auto",
        "`auto`: `geometric` without a model, `hybrid` with `demo` or a folder, `gct` with its own models, "
        "and `streamrig` with any other.",
        choices=("auto", "geometric", "streamrig", "hybrid", "gct"),
    )
    prior_topic: str = setting("", "`nav_msgs/Odometry` from wheels or legs, which gives scale and bridges darkness.")
    masks: Names = setting(
        (), "`geometric`: for each camera, an image that is black where it must not look, or `none`."
    )
    allow_unscaled: bool = setting(False, "Publish translation even when its scale is unknown.")
    max_speed_m_s: float = setting(60.0, "A faster step is refused as a tracking error.", within=(0.01, 1000))
    max_turn_deg_s: float = setting(720.0, "A faster turn is refused as a tracking error.", within=(1, 10_000))
    threads: int = setting(0, "Cap on the threads of OpenCV, BLAS and torch. 0: no cap.", within=(0, 1024))

    # The network
    model: str = setting("", "`nclt`, `kitti360`, `demo`, `lingbot-map`, a model folder or a weights file.")
    frontend: str = setting("", "A Hugging Face name, a folder or a weights file. Empty: the one that the model needs.")
    protocol: str = setting(
        "live", "`paper` repeats the authors' evaluation; `live` suits a robot.", choices=("live", "paper")
    )
    block_rigs: int = setting(0, "Rigs in a block, with its anchor (N). 0: the model's.", within=(0, 256))
    rig_stride: int = setting(0, "`paper`: use every n-th rig. 0: the model's.", within=(0, 1000))
    spacing_s: float = setting(0.0, "`live`: time between the rigs that are kept. 0: the model's.", within=(0, 60))
    device: str = setting("auto", "`cpu`, `cuda` or `cuda:N`. `auto`: a GPU if there is one.")
    precision: str = setting(
        "auto",
        "Of the matrix products. `auto`: 16 bits where the hardware has them, but float32 for `paper` on a CPU.",
        choices=("auto", "float32", "bfloat16", "float16"),
    )
    gct_width: int = setting(0, "Images are resized to this many pixels across. 0: the model's.", within=(0, 2072))
    gct_anchors: int = setting(0, "Frames in the anchor context. 0: the model's.", within=(0, 64))
    gct_window: int = setting(0, "Recent frames that are kept whole. 0: as memory allows.", within=(0, 1024))

    # The node
    autostart: bool = setting(True, "Configure and activate without a lifecycle manager.")
    queue_rigs: int = setting(8, "Rigs that may wait for the estimator before the oldest is dropped.", within=(1, 1000))
    sync_tolerance_ms: float = setting(
        0.0, "Largest spread of stamps in a rig. 0: just under half the frame period, at most 50.", within=(0, 1000)
    )
    gather_width: int = setting(
        640, "`gather_node`: wider images are shrunk to this many pixels across. 0: never.", within=(0, 12_288)
    )
    gather_format: str = setting(
        "jpeg", "`gather_node`: how images are compressed. `png` loses nothing.", choices=("jpeg", "png")
    )

    def __post_init__(self) -> None:
        check_settings(self, SETTINGS)
        for name in ("base_frame", "odom_frame"):  # tf2 refuses the leading slash that ROS 1 allowed.
            object.__setattr__(self, name, getattr(self, name).lstrip("/"))
        if self.block_rigs == 1:
            raise InputError("block_rigs: a block holds its anchor and at least one more rig. Set 2 or more.")
        if self.estimator in ("streamrig", "hybrid") and not self.model:
            raise InputError(f"estimator {self.estimator} needs a model. Set model to a name, a folder or a .pth file.")
        if self.protocol == "paper" and (self.estimator == "hybrid" or (self.uses_network and self.prior_topic)):
            raise InputError("protocol=paper gives the network's poses untouched. Use protocol=live to fuse them.")
        if len(set(self.image_topics)) < len(self.image_topics):
            raise InputError("image_topics names a topic twice. Give each camera's topic once.")
        for name in ("camera_info_topics", "camera_frames"):
            if self.image_topics and (count := len(getattr(self, name))) not in (0, len(self.image_topics)):
                raise InputError(
                    f"{name} has {count} entries for {len(self.image_topics)} image_topics. Give one each."
                )
        if not self.odom_frame or self.odom_frame == self.base_frame:
            raise InputError("odom_frame is empty or the same as base_frame. Give it a name of its own.")

    @property
    def chosen_estimator(self) -> str:
        if self.estimator != "auto":
            return self.estimator
        if not self.model:
            return "geometric"
        path = Path(self.model).expanduser()
        if path.name.lower().startswith(("lingbot-map", "gct.safetensors")) or (path / "gct.safetensors").is_file():
            return "gct"
        # Only a model that `streamrig train` wrote has measured errors to fuse by.
        ours = self.model.lower() == "demo" or path.is_dir()
        return "hybrid" if ours and self.protocol == "live" else "streamrig"

    @property
    def uses_network(self) -> bool:
        return self.chosen_estimator != "geometric"

    @property
    def verbatim(self) -> bool:
        """Whether the network's poses go out untouched, which needs every rig to reach it."""
        return self.uses_network and self.protocol == "paper"

    @staticmethod
    def from_mapping(values: Mapping[str, Any]) -> Config:
        names = list(SETTINGS)
        values = {name: value for name, value in values.items() if name != "use_sim_time"}  # which is ROS's own
        for name in values:
            if name not in names:
                close = difflib.get_close_matches(str(name), names, n=1)
                fix = f"Did you mean '{close[0]}'?" if close else f"The settings are: {', '.join(names)}."
                raise InputError(f"unknown setting '{name}'. {fix}")
        return Config(**{SETTINGS[name].name: value for name, value in values.items()})

    def as_mapping(self) -> dict[str, Any]:
        return {name: getattr(self, field.name) for name, field in SETTINGS.items()}

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        return {name: value for name, value in self.as_mapping().items() if value != SETTINGS[name].default}


SETTINGS = {field.name.replace("gct_", "gct."): field for field in fields(Config)}
"""By the names that users give them."""


def _flat(values: Mapping[str, Any]) -> dict[str, Any]:
    """A ROS parameter file may nest `gct.width` as `gct: {width: ...}`."""
    flat = dict(values)
    if isinstance(flat.get("gct", ()), dict | None):
        flat |= {f"gct.{name}": value for name, value in (flat.pop("gct") or {}).items()}
    return flat


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a YAML file: plain `name: value` lines, or a ROS parameter file."""
    values = read_yaml(path)
    if nodes := dict(_nodes(values)):
        ours = [name for name in nodes if name.rpartition("/")[2] in ("**", "*", "streamrig")]
        if not ours:
            raise InputError(
                f"{path}: has no parameters for the node `streamrig`. Put them under `streamrig` or `/**`."
            )
        values = {key: value for name in ours for key, value in _flat(nodes[name]).items()}
    return _flat(values)


def _nodes(tree: dict[Any, Any], depth: int = 4) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each node's name and parameters, also below namespaces."""
    for name, entry in tree.items() if depth else ():
        if isinstance(entry, dict) and isinstance(parameters := entry.get("ros__parameters"), dict):
            yield str(name), parameters
        elif isinstance(entry, dict):
            yield from _nodes(entry, depth - 1)
