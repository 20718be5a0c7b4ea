"""A model folder, which `streamrig train` writes: the weights, and all that is needed to use them rightly."""

from __future__ import annotations

import hashlib
import json
from contextlib import ExitStack
from dataclasses import asdict, fields, replace
from pathlib import Path

import yaml
from safetensors.torch import save
from torch import Tensor

from streamrig_ros.errors import InputError
from streamrig_ros.files import read_yaml, replacing
from streamrig_ros.geometry.rig import Rig
from streamrig_ros.network.models import RELEASED, Card, Model
from streamrig_ros.network.structured import structured
from streamrig_ros.network.views import plain_view
from streamrig_ros.sensors.kalibr import camchain_text, read_camchain

WEIGHTS = "model.safetensors"
SHIPPED = {"demo": Path(__file__).with_name("demo")}

_CARD, _RIG, _NOTE = "model.yaml", "camchain.yaml", "LICENCE.md"
_FORMAT, _VERSION = "streamrig model", 1


def with_views(model: Model, rig: Rig, views: str) -> Model:
    """`rig` holds the trained views. They are made as for the released model `views`, or else plainly."""
    side = model.encoding.side
    own = RELEASED[views].dataset_view if views else lambda lens, exact: plain_view(lens, side)
    return replace(model, rig=rig, views=views, dataset_view=own)


def read_folder(folder: Path, name: str) -> Model:
    if not (folder / _CARD).is_file():
        fix = (
            f"Did you mean {inner}?"
            if ((inner := folder / "model") / _CARD).is_file()
            else "Give one that `train` wrote."
        )
        raise InputError(f"model {folder}: a folder without {_CARD}. {fix}")
    values = read_yaml(folder / _CARD)
    if values.pop("format", None) != _FORMAT or not isinstance(version := values.pop("version", None), int):
        raise InputError(f"{folder / _CARD}: does not describe a StreamRig model. Give a folder that `train` wrote.")
    if version > _VERSION:
        raise InputError(f"{folder}: a later release wrote this model (version {version}). Update streamrig_ros.")
    values.pop("training", None)  # It is for people to read.
    card, rig = structured(Card, values, folder / _CARD), read_camchain(folder / _RIG).rig
    if missing := vars(card).keys() - values.keys() - {"doubt"}:
        raise InputError(f"{folder / _CARD}: {min(missing)} is missing. Restore the file.")
    if card.views not in ("", *RELEASED):
        raise InputError(f"{folder / _CARD}: views must be empty, or one of {', '.join(RELEASED)}. Restore the file.")
    side = card.encoding.side
    if not all(c.lens.undistorted and c.lens.width == c.lens.height == side for c in rig.cameras):
        raise InputError(f"{folder / _RIG}: must hold the trained views, pinholes of {side}x{side}. Restore the file.")
    return with_views(Model(name, file=WEIGHTS, **vars(card)), rig, card.views)


def write_folder(folder: Path, model: Model, tensors: dict[str, Tensor], training: dict, licence: str) -> None:
    """No file is replaced until all are written, and the card's checksum ties the weights to it."""
    assert model.rig
    weights = save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()})
    card = Card(**{each.name: getattr(model, each.name) for each in fields(Card)})
    values = asdict(card) | {"sha256": hashlib.sha256(weights).hexdigest(), "training": training}
    plain = json.loads(json.dumps({"format": _FORMAT, "version": _VERSION} | values))
    texts = {
        _CARD: yaml.safe_dump(plain, sort_keys=False, default_flow_style=None, width=120),
        _RIG: camchain_text(model.rig),
    }
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for name, text in (texts | {_NOTE: licence}).items():
            stack.enter_context(replacing(folder / name)).write_text(text, encoding="utf-8")
        stack.enter_context(replacing(folder / WEIGHTS)).write_bytes(weights)
