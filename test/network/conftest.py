import pytest
import torch


@pytest.fixture(params=["cpu", "cuda"], scope="module")
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return torch.device("cuda:0" if request.param == "cuda" else "cpu")


@pytest.fixture
def as_in_a_run():
    """Without gradients, products take the way that they take on a robot."""
    with torch.no_grad():
        yield
