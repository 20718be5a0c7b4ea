import pytest
import synthetic_gct
import torch

from streamrig_ros.network.gct.files import save_gct
from streamrig_ros.network.gct.model import Gct, Habits, Sizes


@pytest.fixture(scope="session")
def small_file(tmp_path_factory):
    file = synthetic_gct.write(tmp_path_factory.mktemp("gct") / "small.pt", "small")
    yield file
    file.unlink()


@pytest.fixture(scope="session")
def tiny():
    """Random, with every branch open."""
    torch.manual_seed(0)
    model = Gct(Sizes(64, 1, 2, 1, (8, 8, 8, 8), 8, 4)).eval()
    with torch.no_grad():
        for name, value in model.named_parameters():
            if not value.any():
                value.normal_(1.0 if name.endswith("gamma") else 0.0, 0.3)
    return model


@pytest.fixture(scope="session")
def tiny_file(tiny, tmp_path_factory):
    """It takes the network for standing nearly still, so that no step is refused."""
    model = Gct(tiny.sizes)
    model.load_state_dict(tiny.state_dict())
    with torch.no_grad():
        model.camera_head.pose_branch.fc2.weight *= 0.05
        model.camera_head.pose_branch.fc2.bias.copy_(torch.tensor([0, 0, 0, 0, 0, 0, 1, 0.5, 0.5]))
    file = tmp_path_factory.mktemp("tiny") / "gct.safetensors"
    save_gct(model, Habits(56, 3, 4, 10, 2, 1.0), file)
    return file
