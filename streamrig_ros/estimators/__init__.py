"""The estimators, behind one protocol."""

from streamrig_ros.config import Config
from streamrig_ros.estimators.base import Estimator


def create_estimator(config: Config, *, realtime: bool, cameras: int = 0) -> Estimator:
    """With `realtime`, a step never waits for slow work; without, a run repeats exactly.

    `cameras`, where it is known, lets a model for another count be refused before anything large is fetched.
    """
    # Imported here, so that a geometric run never loads torch, nor a network run numba.
    if config.chosen_estimator == "gct":
        from streamrig_ros.estimators.gct import create_gct

        return create_gct(config, cameras)
    if config.uses_network:
        from streamrig_ros.estimators.streamrig import create_streamrig

        return create_streamrig(config, cameras)
    from streamrig_ros.estimators.geometric import GeometricEstimator
    from streamrig_ros.tracking.masks import read_mask

    return GeometricEstimator(realtime=realtime, masks=[read_mask(name) for name in config.masks])
