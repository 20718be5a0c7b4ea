import re
import zlib

import numpy as np
import pytest
import synthetic
import torch

from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.network.conditioning import pose_inputs
from streamrig_ros.network.weights import load_frontend

VECTORS = np.load(synthetic.REFERENCE / "frontend_vectors.npz")
pytestmark = pytest.mark.usefixtures("as_in_a_run")


def inputs(case):
    lenses = [Lens(224, 224, K[0, 0], K[1, 1], K[0, 2], K[1, 2]) for K in VECTORS[f"{case}.K"].astype(float)]
    rig = Rig(
        tuple(Camera("", lens, Pose.from_matrix(E)) for lens, E in zip(lenses, VECTORS[f"{case}.E"], strict=True))
    )
    r = np.random.RandomState(VECTORS[f"{case}.seed"])
    coarse, fine = r.randint(0, 192, (len(rig), 28, 28, 3)), r.randint(0, 64, (len(rig), 224, 224, 3))
    images = (coarse.repeat(8, 1).repeat(8, 2) + fine).astype(np.uint8)
    assert zlib.crc32(images.tobytes()) == VECTORS[f"{case}.images_crc32"]
    return rig, torch.from_numpy(images)[None]


def error(ours, name):
    stored = VECTORS[name]
    return np.linalg.norm(ours.cpu().numpy().reshape(stored.shape) - stored) / np.linalg.norm(stored)


def test_every_stage_equals_the_original_in_float32(full_size, device):
    frontend = load_frontend(full_size / "frontend/model.safetensors", device, torch.float32)
    given, made = {}, {}
    for name, module in frontend.named_modules():
        if not re.search(r"blocks\.\d+\.", name):  # The blocks' parts would take gigabytes.
            module.register_forward_hook(
                lambda _, args, out, name=name: given.update({name: args[0]}) or made.update({name: out})
            )
    for case in ("rig2", "rig5"):
        check_stages(frontend, case, given, made)


def check_stages(frontend, case, given, made):
    rig, images = inputs(case)
    calibration = frontend.conditioning(rig)
    features = frontend(images.to(calibration.device), calibration)[0]

    def shared(block):
        return made[f"info_sharing.self_attention_blocks.{block}"].flatten(0, 1)[: 256 * len(rig)].view(-1, 256, 768)

    norm = frontend.info_sharing.norm
    tokens = {
        "embed": given["encoder.blocks.0"][:, 1:],
        "enc_block0": made["encoder.blocks.0"][:, 1:],
        "encoder": made["encoder"],
        "ray_code": made["conditioning.ray_dirs_encoder"],
        "calibration": calibration,
        "fused": made["fusion_norm_layer"][0],
        "share_block0": shared(0),
        "share_block1": shared(1),
        "tap11": norm(shared(11)),
        "tap17": norm(shared(17)),
    }
    arrays = {name: values[:, ::5, ::17] for name, values in tokens.items()} | {
        "rays": given["conditioning.ray_dirs_encoder"][:, 3::11, 3::11],
        "quat": given["conditioning.cam_rot_encoder"],
        "trans_unit": given["conditioning.cam_trans_encoder"],
        "log_baseline": given["conditioning.cam_trans_scale_encoder"][0],
        "rot_code": made["conditioning.cam_rot_encoder"],
        "trans_code": made["conditioning.cam_trans_encoder"],
        "baseline_code": made["conditioning.cam_trans_scale_encoder"][0],
        "features": features[:, :, ::16],
        "features_rows": features[:, [0, 119, 255]],
        "scale_feature": norm(made["info_sharing.self_attention_blocks.22"][0, -1]),
    }
    errors = {name: error(values, f"{case}.{name}") for name, values in arrays.items()}
    assert max(errors.values()) < 5e-5, errors


@pytest.mark.parametrize(("dtype", "limit"), [(torch.bfloat16, 2.5e-2), (torch.float16, 4e-3)], ids=str)
def test_16_bit_products_stay_near_the_original(full_size, device, dtype, limit):
    if device.type == "cpu" and dtype == torch.float16:
        pytest.skip("float16 is for GPUs")
    frontend = load_frontend(full_size / "frontend/model.safetensors", device, dtype)
    rig, images = inputs("rig2")
    calibration = frontend.conditioning(rig)
    features = frontend(images.to(device), calibration)[0]
    assert error(calibration[:, ::5, ::17], "rig2.calibration") < 5e-5 and features.dtype == torch.float32
    assert 5e-5 < error(features[:, :, ::16], "rig2.features") < limit


@pytest.mark.parametrize("case", ["pose_single", "pose_cocentred", "pose_one_coincident", "pose_half_turn"])
def test_pose_inputs_of_degenerate_rigs(case):
    quaternions, directions, baseline = pose_inputs([Pose.from_matrix(E) for E in VECTORS[f"{case}.E"]])
    for ours, name in ((quaternions, "quat"), (directions, "trans_unit"), (baseline[0], "log_baseline")):
        np.testing.assert_allclose(ours, VECTORS[f"{case}.{name}"], rtol=0, atol=1e-5)
