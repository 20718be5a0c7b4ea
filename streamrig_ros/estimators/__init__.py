"""The estimators, behind one protocol."""

from streamrig_ros.config import Config
from streamrig_ros.estimators.base import Estimator


def create_estimator(config: Config, *, realtime: bool) -> Estimator:
    """With `realtime`, a step never waits for slow work; without, a run repeats exactly."""
    # Imported here, so that a geometric run never loads torch, nor a network run numba.
    if config.uses_network:
        from streamrig_ros.estimators.streamrig import create_streamrig

        return create_streamrig(config)
    from streamrig_ros.estimators.geometric import GeometricEstimator

    return GeometricEstimator(realtime=realtime)
