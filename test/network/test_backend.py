import numpy as np
import pytest
import synthetic
import torch

from streamrig_ros.network.bridge import BridgeStream
from streamrig_ros.network.head import rotation_from_6d
from streamrig_ros.network.weights import load_backend

VECTORS = np.load(synthetic.REFERENCE / "backend_vectors.npz")
FILES = {"nclt": "NCLT-StreamRig.pth", "kitti360": "KITTI360-StreamRig.pth"}
pytestmark = pytest.mark.usefixtures("as_in_a_run")


def check(ours, expected, atol=1e-4):
    np.testing.assert_allclose(ours.cpu().numpy(), expected, rtol=0, atol=atol)


@pytest.fixture(scope="module", params=FILES)
def case(request, full_size, device):
    backend = load_backend(full_size / FILES[request.param], device, torch.float32)
    return request.param, backend, synthetic.features(request.param, backend.cameras, 11).to(device)


def test_the_masked_pass_equals_the_original(case):
    name, backend, rigs = case
    made, C = {}, backend.cameras
    parts = "resampler", "bridge", "pose_head.rotation_head"
    hooks = [
        backend.get_submodule(p).register_forward_hook(lambda _, __, out, p=p: made.update({p: out})) for p in parts
    ]
    poses = backend(rigs[None, :6])[0]
    for hook in hooks:
        hook.remove()
    six = made["pose_head.rotation_head"].view(5, 2 * C - 1, 6)
    check(rigs[:6, :, ::64, ::64], VECTORS[f"{name}/features"], atol=0)
    check(made["resampler"][0, ..., ::24], VECTORS[f"{name}/latents"])
    check(backend.resampler(rigs[0] / 256)[..., ::24], VECTORS[f"{name}/latents_faint"])
    check(made["bridge"][0, :, 0, ..., ::24], VECTORS[f"{name}/bridge_anchor"])
    check(made["bridge"][0, :, 1, ..., ::24], VECTORS[f"{name}/bridge_query"])
    check(six[:, C - 1 :], VECTORS[f"{name}/inter_rot6d"])
    check(six[0, : C - 1], VECTORS[f"{name}/intra_rot6d"])
    check(poses[:, C - 1 :], VECTORS[f"{name}/inter_pose"][..., :3, :])
    check(poses[0, : C - 1], VECTORS[f"{name}/intra_pose"][..., :3, :])


def test_streaming_equals_the_masked_pass_and_the_original_across_re_anchorings(case):
    name, backend, rigs = case
    latents, stream, C = backend.resampler(rigs), BridgeStream(backend.bridge, block_rigs=4), backend.cameras
    world = [np.eye(4)]
    for first in range(0, 10, 3):
        stream.start(latents[first])
        T_world_anchor = world[-1]
        for t, masked in enumerate(backend(rigs[None, first : first + 4])[0], 1):
            if not first:
                stream.step(latents[0] * t)  # a rig in between, which must leave no trace
            poses = backend.pose_head(stream.step(latents[first + t]), slice(C))
            check(poses, masked[:C].cpu().numpy(), atol=2e-5)
            world.append(T_world_anchor @ np.vstack([poses[-1].cpu().numpy(), [0, 0, 0, 1]]))
            if t < 3:
                stream.keep()
    np.testing.assert_allclose(world, VECTORS[f"{name}/trajectory"], rtol=0, atol=1e-4)


def test_16_bit_products_leave_the_head_in_float32(full_size, device):
    backend = load_backend(full_size / FILES["kitti360"], device, torch.bfloat16)
    poses = backend(synthetic.features("kitti360", 4, 3).to(device)[None])[0, :, 3:]
    check(poses, VECTORS["kitti360/inter_pose"][:2, :, :3], atol=0.05)
    check(poses[..., :3] @ poses[..., :3].mT, np.broadcast_to(np.eye(3), (2, 4, 3, 3)), atol=1e-5)


def test_the_six_number_rotation():
    check(rotation_from_6d(torch.from_numpy(VECTORS["rot6d/input"])), VECTORS["rot6d/matrix"])
