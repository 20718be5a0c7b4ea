"""Synthetic weights at full size, in the released file formats, and a short recording to run them on.

    python test/synthetic.py FOLDER [SALT]

writes 2.6 GB: frontend/model.safetensors, NCLT-StreamRig.pth, KITTI360-StreamRig.pth, and recording/ with four
224x224 cameras and five rigs. With no salt, these are the inputs from which the original code computed the arrays
in network/reference. The weights are random: their poses mean nothing.
"""

import json
import sys
import zlib
from fnmatch import fnmatchcase
from pathlib import Path

import cv2
import numpy as np
import torch
import yaml
from safetensors.torch import save_file
from scipy.spatial.transform import Rotation

REFERENCE = Path(__file__).parent / "network" / "reference"
FRONTEND_GAINS = {
    "encoder.model.cls_token": 0.05,
    "encoder.model.pos_embed": 0.05,
    "encoder.model.patch_embed.*": 0.05,
    "info_sharing.proj_embed.*": 0.05,
    "info_sharing.view_pos_table": 0.05,
    "*.gamma": 0.01,
    "info_sharing.*.attn.proj.*": 0.01,
    "info_sharing.*.mlp.fc2.*": 0.01,
    "*.attn.qkv.weight": 1.5,
    "encoder.model.norm.weight": 2.0,
}
CONSTANTS = {"_img_mean": (0.485, 0.456, 0.406), "_img_std": (0.229, 0.224, 0.225)}


def generator(name, salt):
    return np.random.RandomState(zlib.crc32((salt + name).encode()))


def fill(name, shape, salt):
    if name in CONSTANTS:
        return np.reshape(CONSTANTS[name], shape).astype(np.float32)
    x = generator(name, salt).standard_normal(shape).astype(np.float32)
    if len(shape) >= 2 and name.endswith("weight"):
        return np.divide(x, np.float32(np.sqrt(np.prod(shape[1:]))), out=x)
    if len(shape) == 1 and name.endswith(("weight", "gamma")):
        return 1 + np.float32(0.1) * x
    return np.float32(0.02 if name.endswith("bias") else 0.5) * x


def weights(shapes, salt, gains=None):
    def gain(name):
        return next((g for pattern, g in (gains or {}).items() if fnmatchcase(name, pattern)), 1.0)

    return {name: torch.from_numpy(fill(name, shape, salt)).mul_(gain(name)) for name, shape in shapes.items()}


def features(dataset, cameras, rigs):
    def rig(i):
        name = f"input/{dataset}/rig{i}"
        return fill(name, (cameras, 256, 768), "") + fill(f"{name}/offset", (cameras, 1, 768), "")

    return torch.from_numpy(np.array([rig(i) for i in range(rigs)]))


def shapes(name):
    return json.loads((REFERENCE / f"{name}_shapes.json").read_text())


def write_dinov2(folder, salt=""):
    """The first layer of a DINOv2-small, named as on Hugging Face."""
    linear = {f"attention.attention.{part}": (384, 384) for part in ("query", "key", "value")}
    linear |= {"attention.output.dense": (384, 384), "mlp.fc1": (1536, 384), "mlp.fc2": (384, 1536)}
    layers = {f"encoder.layer.0.{name}": shape for name, shape in (linear | {"norm1": (384,), "norm2": (384,)}).items()}
    layers["embeddings.patch_embeddings.projection"] = 384, 3, 14, 14
    tensors = {"embeddings.cls_token": (1, 1, 384), "embeddings.position_embeddings": (1, 1370, 384)}
    tensors |= {f"encoder.layer.0.layer_scale{n}.lambda1": (384,) for n in (1, 2)}
    for name, shape in layers.items():
        tensors |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    folder.mkdir(exist_ok=True)
    save_file(weights(tensors, salt), folder / "model.safetensors")
    return folder


def recording(salt, cameras=4, rigs=5):
    """RGB images [rigs, cameras, 224, 224, 3], intrinsics (fx, fy, cx, cy) and each camera's pose in camera 0."""
    r = generator("recording", salt)
    tint = r.randint(0, 160, (rigs, cameras, 1, 1, 3))
    coarse = r.randint(0, 64, (rigs, cameras, 16, 16, 3)).repeat(14, 2).repeat(14, 3)
    images = (tint + coarse + r.randint(0, 32, (rigs, cameras, 224, 224, 3))).astype(np.uint8)
    intrinsics = np.c_[r.uniform(100, 200, (cameras, 2)), r.uniform(105, 118, (cameras, 2))].round(2)
    extrinsics = np.tile(np.eye(4), (cameras, 1, 1))
    extrinsics[1:, :3, :3] = Rotation.from_rotvec(r.uniform(-1.2, 1.2, (cameras - 1, 3))).as_matrix()
    extrinsics[1:, :3, 3] = r.uniform(-0.5, 0.5, (cameras - 1, 3))
    return images, intrinsics, extrinsics


def write_recording(folder, images, intrinsics, extrinsics):
    chain = {}
    for c, camera_images in enumerate(images.swapaxes(0, 1)):
        (folder / f"cam{c}").mkdir(parents=True, exist_ok=True)
        for t, image in enumerate(camera_images):
            cv2.imwrite(
                str(folder / f"cam{c}" / f"{1_700_000_000_000_000_000 + 300_000_000 * t}.png"), image[..., ::-1]
            )
        chain[f"cam{c}"] = {
            "camera_model": "pinhole",
            "intrinsics": intrinsics[c].tolist(),
            "distortion_model": "radtan",
            "distortion_coeffs": [0.0] * 4,
            "resolution": [images.shape[3], images.shape[2]],
        }
        if c:
            chain[f"cam{c}"]["T_cn_cnm1"] = (np.linalg.inv(extrinsics[c]) @ extrinsics[c - 1]).tolist()
    (folder / "camchain.yaml").write_text(yaml.safe_dump(chain, default_flow_style=None))


def main(folder, salt=""):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "frontend").mkdir(exist_ok=True)
    save_file(weights(shapes("frontend"), salt, FRONTEND_GAINS), folder / "frontend" / "model.safetensors")
    for file, tensors in shapes("backend").items():
        torch.save(weights(tensors, salt), folder / file)
    write_recording(folder / "recording", *recording(salt))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
