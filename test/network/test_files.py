import hashlib
import json
import logging
import pickle
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
import synthetic
import torch
from safetensors.torch import save_file

from streamrig_ros.errors import InputError
from streamrig_ros.network import hub
from streamrig_ros.network.models import BARE, RELEASED
from streamrig_ros.network.weights import load_backend, load_frontend

META = torch.device("meta"), torch.float32


def blank(shapes):
    """Tensors of these shapes that take no room in a file."""
    return {name: torch.zeros(()).expand(shape) for name, shape in shapes.items()}


BACKEND = blank(synthetic.shapes("backend")["NCLT-StreamRig.pth"])
FRONTEND = blank(synthetic.shapes("frontend"))


def saved(content, folder):
    torch.save(content, folder / "w.pth")
    return folder / "w.pth"


@pytest.mark.parametrize("key", ["model_state_dict", "state_dict", "model"])
def test_a_training_checkpoint_loads(tmp_path, key):
    content = {key: BACKEND | {"backbone.x": torch.zeros(1)}, "epoch": 3}
    assert load_backend(saved(content, tmp_path), *META).cameras == 5


def test_a_front_end_export_with_its_aliases_loads_and_a_differing_configuration_is_told(tmp_path, caplog):
    aliases = {"dpt_feature_head.x": torch.zeros(1), "dpt_regressor_head.x": torch.zeros(1)}
    (tmp_path / "config.json").write_text(
        json.dumps({"geometric_input_config": {"cam_prob": 0.5, "overall_prob": 1.0}})
    )
    with caplog.at_level(logging.WARNING):
        load_frontend(saved({"model": FRONTEND | aliases}, tmp_path), *META)
    assert "cam_prob is 0.5" in caplog.text and "overall_prob" not in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            {k: v for k, v in BACKEND.items() if "layers.7.ffn.3.bias" not in k},
            "lacks bridge.merged_layers.7.ffn.3.bias",
        ),
        (BACKEND | {"bridge.extra": torch.zeros(1)}, "unknown tensor bridge.extra"),
        (BACKEND | {"resampler.latents": torch.zeros(64, 768)}, r"is \[64, 768\], not \[16, 768\]"),
        (FRONTEND, "no bridge.frame_embed"),
        ([1, 2], "not a dictionary of tensors"),
    ],
    ids=["lacking", "extra", "reshaped", "front-end", "list"],
)
def test_loading_is_strict(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load_backend(saved(content, tmp_path), *META)


@pytest.mark.parametrize("share", [0, 0.5, 0.999])
@pytest.mark.parametrize("name", ["w.pth", "w.safetensors"])
def test_a_cut_off_file_is_refused(tmp_path, name, share):
    (save_file if name.endswith("tensors") else torch.save)({"x": torch.zeros(10_000)}, tmp_path / name)
    data = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(data[: int(share * len(data))])
    with pytest.raises(InputError, match=r"cut off.*Download it again"):
        load_frontend(tmp_path / name, *META)


@pytest.mark.parametrize("container", ["zip", "legacy", "pickle"])
def test_code_in_a_file_never_runs(tmp_path, container):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    if container == "pickle":
        (tmp_path / "w.pth").write_bytes(pickle.dumps(Payload()))
    else:
        torch.save({"x": Payload()}, tmp_path / "w.pth", _use_new_zipfile_serialization=container == "zip")
    with pytest.raises(InputError):
        load_backend(tmp_path / "w.pth", *META)
    assert not (tmp_path / "ran").exists()


def test_torchscript_is_never_given_to_torch_which_once_ran_it_despite_weights_only(tmp_path):
    with zipfile.ZipFile(path := saved({}, tmp_path), "a") as archive:
        archive.writestr("w/constants.pkl", pickle.dumps(()))
    with pytest.raises(InputError, match="TorchScript"):
        load_backend(path, *META)


def test_the_giant_front_end_is_known_by_its_shapes(tmp_path):
    with pytest.raises(InputError, match="giant"):
        load_frontend(saved({"encoder.model.cls_token": torch.zeros(1, 1, 1536)}, tmp_path), *META)


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    """Stands in for Hugging Face: a folder for each repository."""

    def download(repository, file, revision):
        if not (tmp_path / "shelf" / repository / file).exists():
            raise OSError("404 Not Found")
        return str(tmp_path / "shelf" / repository / file)

    def put(path, content=b"x"):
        (tmp_path / "shelf" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "shelf" / path).write_bytes(content)
        return tmp_path / "shelf" / path

    monkeypatch.setattr(hub, "hf_hub_download", download)
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_, revision: None)
    return put


def test_the_wrong_front_ends_are_known_by_name(shelf, tmp_path):
    cached = shelf("models--facebook--map-anything-apache-v1/snapshots/0/model.safetensors")
    (tmp_path / "link").symlink_to(cached.parent)
    for name in ("facebook/map-anything-apache-v1", "facebook/map-anything", str(cached), str(tmp_path / "link")):
        with pytest.raises(InputError, match="Use facebook/map-anything-v1"):
            hub.find_frontend(name)


def test_a_front_end_by_name_by_folder_and_by_file(shelf):
    shelf("facebook/map-anything-v1/config.json")
    file = shelf("facebook/map-anything-v1/model.safetensors")
    assert {hub.find_frontend(name) for name in ("facebook/map-anything-v1", str(file), str(file.parent))} == {file}
    with pytest.raises(InputError, match="no such file"):
        hub.find_frontend(str(file.parent / "absent"))


def test_a_released_back_end_is_known_by_its_checksum(shelf, monkeypatch):
    with pytest.raises(InputError, match=r"could not download NCLT-StreamRig\.pth.*404.*set `model` to its path"):
        hub.find_backend("nclt")
    file = shelf("feixue22/StreamRig/NCLT-StreamRig.pth", b"weights")
    with pytest.raises(InputError, match="SHA-256"):
        hub.find_backend("nclt")
    assert hub.find_backend(str(file)) == (file, BARE)
    monkeypatch.setitem(RELEASED, "nclt", replace(RELEASED["nclt"], sha256=hashlib.sha256(b"weights").hexdigest()))
    assert hub.find_backend("nclt") == hub.find_backend(str(file)) == (file, RELEASED["nclt"])
