import numpy as np
import pytest
import synthetic
import torch

from streamrig_ros.network.weights import load_backend
from streamrig_ros.training.loss import pose_loss

VECTORS = np.load(synthetic.REFERENCE / "backend_vectors.npz")


def given(*names):
    return [torch.from_numpy(VECTORS[name]).float() for name in names]


def batch(case):
    inter, intra, motions = given(f"loss/{case}/inter_pose", f"loss/{case}/intra_pose", "loss/target_motion")
    return inter.requires_grad_(), intra, motions[:, 1:], *given("loss/target_extrinsics")


@pytest.mark.parametrize("case", ["near", "far"])
def test_the_loss_equals_the_original_and_has_no_gradient_above_its_limit(case):
    parts = pose_loss(*(inputs := batch(case)))
    np.testing.assert_allclose([x.item() for x in parts.values()], VECTORS[f"loss/{case}/value"], rtol=0, atol=1e-4)
    assert torch.autograd.grad(parts["loss"], inputs[0])[0].any() == (case == "near")


@pytest.mark.parametrize(("name", "file"), [("nclt", "NCLT-StreamRig.pth"), ("kitti360", "KITTI360-StreamRig.pth")])
def test_the_loss_of_a_window_and_its_gradient_equal_the_original(full_size, name, file):
    backend = load_backend(full_size / file, torch.device("cpu"), torch.float32)
    latents, C = backend.resampler.latents.requires_grad_(), backend.cameras
    poses = backend(synthetic.features(name, C, 6)[None])
    motions, extrinsics = given(f"{name}/target_motion", f"{name}/target_extrinsics")
    parts = pose_loss(poses[:, :, C - 1 :], poses[:, 0, : C - 1], motions[None, 1:], extrinsics[None])
    np.testing.assert_allclose([x.item() for x in parts.values()], VECTORS[f"{name}/loss"], rtol=0, atol=1e-4)
    gradient = torch.autograd.grad(parts["loss"], latents)[0][:, ::24]
    np.testing.assert_allclose(gradient, VECTORS[f"{name}/grad_latents"], rtol=0, atol=1e-6)


def test_stage_one_counts_metres_and_stage_two_shares_of_the_displacement():
    eye, motion = torch.eye(4).expand(1, 1, 4, 4), torch.eye(4).expand(1, 1, 4, 4).clone()
    motion[..., 2, 3] = 4.0
    losses = [pose_loss(eye[None], eye[:, :0], motion, eye, relative=flag)["trans_inter"] for flag in (False, True)]
    assert losses == pytest.approx([4 / 3, 1 / 3])


def test_the_limit_does_not_hide_an_overflow():
    inter, *rest = batch("far")
    assert not pose_loss(inter * torch.tensor([1, 1, 1, torch.inf]), *rest)["loss"].isfinite()
