"""A simulator of camera rigs, with exact ground truth."""

from streamrig_ros.simulation.simulation import Simulation

__all__ = ["Simulation"]
