"""The estimators, behind one interface.

Each is imported only when it is chosen, so that a geometric run never loads torch, nor a network run numba.
"""

from streamrig_ros.config import Config
from streamrig_ros.estimators.base import Estimator
from streamrig_ros.estimators.hybrid import HybridEstimator, NetworkPrior
from streamrig_ros.geometry.rig import Rig


def create_estimator(config: Config, *, realtime: bool, cameras: int = 0) -> Estimator:
    """With `realtime`, a step never waits for slow work; without, a run repeats exactly.

    `cameras`, where it is known, lets a model for another count be refused before anything large is fetched.
    """
    if config.chosen_estimator == "geometric":
        return _geometric(config, realtime)
    if config.chosen_estimator == "gct":
        from streamrig_ros.estimators.gct import create_gct

        return create_gct(config, cameras)
    from streamrig_ros.estimators.streamrig import create_streamrig

    network = create_streamrig(config, cameras)
    if config.chosen_estimator == "streamrig":
        return network
    prior = NetworkPrior(network, network.model.spacing_s, network.model.hop_m[1], realtime=realtime)
    return HybridEstimator(_geometric(config, realtime), prior)


def model_rig(config: Config) -> Rig | None:
    """The rig that the chosen model was trained for, if it says."""
    if config.chosen_estimator not in ("streamrig", "hybrid"):
        return None
    from streamrig_ros.network.hub import find_backend

    return find_backend(config.model)[1].rig


def _geometric(config: Config, realtime: bool) -> Estimator:
    from streamrig_ros.estimators.geometric import GeometricEstimator
    from streamrig_ros.tracking.masks import read_mask

    return GeometricEstimator(realtime=realtime, masks=[read_mask(name) for name in config.masks])
