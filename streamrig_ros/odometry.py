"""The pipeline that the node and the command line share: rigs in, the base's state out."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
from threadpoolctl import threadpool_limits

from streamrig_ros.arrays import Array
from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators.base import Estimator
from streamrig_ros.estimators.fusion.estimator import FusedEstimator
from streamrig_ros.estimators.wheels import WheelPrior
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.state import COAST_NS, Health, State

_log = logging.getLogger(__name__)

# A longer silence may as well be the clock stepping forwards, so no motion is guessed across it.
_SILENCE_NS = 5_000_000_000
_LATEST_MOTION_RIGS = 1000
_NO_SCALE = "the rig is moving and its scale is not known. Add an overlapping camera or a model, or set allow_unscaled"


class Odometry:
    """Asks an estimator for the rig's motion, and keeps the base's pose continuous and plausible."""

    def __init__(self, estimator: Estimator, config: Config) -> None:
        self.estimator = self._vision = estimator
        """From the first rig that brings other odometry, this fuses the two."""
        self.breaks = 0
        """How often tracking started afresh, so that the motion in between is a guess."""
        self.settled: list[State] = []
        """The state at the end of each of the last step's motions, which may have been for earlier rigs."""
        self._config = config
        self._mounts: deque[tuple[int, Pose]] = deque(maxlen=_LATEST_MOTION_RIGS)
        self._measured: State | None = None  # as of the last motion
        self._last: State | None = None  # as of the last rig
        self._placement: tuple[Pose, Array] | None = None
        if config.threads:  # The estimator has loaded its libraries by now.
            cv2.setNumThreads(config.threads)
            threadpool_limits(config.threads)

    def track(self, frame: RigFrame) -> State | None:
        """The state at this rig, or None for a rig that the paper's protocol skips."""
        state = self._resume(frame)
        if frame.T_prior_base and self.estimator is self._vision and not self._config.verbatim:
            self.estimator = FusedEstimator(self._vision, WheelPrior(), state.stamp_ns)
        self._mounts.append((frame.stamp_ns, frame.T_base_cam0))
        motions, self.settled = self.estimator.step(frame), []
        if self._config.verbatim and not motions:
            self._measured, self._last = state, self._last or state  # The first rig is the origin all the same.
            return None
        self._last = self._follow(state, motions).at(frame.stamp_ns)
        return self._last

    def announced(self, frames: Iterable[RigFrame]) -> Iterator[RigFrame]:
        """A recording's frames, each told in advance to an estimator that batches."""
        vision, waiting = self._vision, deque[RigFrame]()
        if not vision.lookahead:
            yield from frames
            return
        for frame in frames:
            vision.expect(frame)
            waiting.append(frame)
            if len(waiting) > vision.lookahead:
                yield waiting.popleft()
        yield from waiting

    def finish(self) -> list[State]:
        """At the end of a recording: the states of the rigs that the estimator still held back."""
        self.settled = []
        if self._measured:
            self._follow(self._measured, self.estimator.finish())
        return self.settled

    def publishable(self, state: State) -> bool:
        """TF has no covariance, so a translation of unknown scale cannot be flagged, only withheld."""
        return state.health is not Health.UNSCALED or self._config.allow_unscaled

    def set_pose(self, T_odom_base: Pose, covariance: Array) -> None:
        """Declare where the base was at the last rig, or will be at the first. Tracking goes on."""
        self._placement = T_odom_base, covariance

    def reset(self) -> None:
        """Forget everything: the next rig is the first."""
        self.estimator.restart()
        self._measured = self._last = self._placement = None
        self._mounts.clear()

    def _follow(self, state: State, motions: list[Motion]) -> State:
        problem, unscaled = "", self._last is not None and self._last.health is Health.UNSCALED

        def judged(state: State) -> State:
            told = self.estimator.problem or problem
            health = Health.UNSCALED if unscaled else Health.LOST if told else Health.TRACKING
            return replace(state, health=health, problem=told)

        for motion in motions:
            if fault := self._implausible(motion):
                self.estimator.restart()
                problem = fault
                break
            if motion.start_ns > state.stamp_ns:
                self.breaks += 1
                problem = "tracking started afresh; the motion since it was lost is a guess"
            if motion.end_ns > motion.start_ns or not motion.scaled:
                unscaled = not motion.scaled and state.metres_per_unit is None
            if unscaled or not motion.scaled:
                problem = _NO_SCALE
            T_base_cam0 = next((T for ns, T in reversed(self._mounts) if ns <= motion.end_ns), state.T_base_cam0)
            state = state.advanced(motion, T_base_cam0, translate=motion.scaled or self._config.allow_unscaled)
            # Across rigs that gave no motion, the twist is a mean, and the present one may differ.
            before_ns = next((ns for ns, _ in reversed(self._mounts) if ns < motion.end_ns), motion.start_ns)
            if before_ns > motion.start_ns:
                state = state.doubting_twist((before_ns - motion.start_ns) / 2e9)
            self.settled.append(judged(state))
        self._measured = state
        return judged(state)

    def _resume(self, frame: RigFrame) -> State:
        """The state that this rig's motions continue from."""
        state, last = self._measured, self._last
        if state is None or last is None:
            state = last = State(frame.stamp_ns, frame.T_base_cam0)
        elif frame.stamp_ns <= last.stamp_ns:
            _log.warning(
                "The clock stepped back %.3f s; tracking starts afresh.", (last.stamp_ns - frame.stamp_ns) / 1e9
            )
            self.estimator.restart()
            self._mounts.clear()
            self.breaks += 1
            state = last = replace(last, stamp_ns=frame.stamp_ns, T_base_cam0=frame.T_base_cam0)
        elif frame.stamp_ns - last.stamp_ns > _SILENCE_NS:  # It coasts as far as the last rig, and no farther.
            state = replace(state, twist_age_ns=max(state.twist_age_ns, COAST_NS - last.stamp_ns + state.stamp_ns))
        if self._placement:
            (T_odom_base, covariance), self._placement = self._placement, None
            state = state.placed(T_odom_base @ last.T_odom_base.inverse() @ state.T_odom_base, covariance)
        return state

    def _implausible(self, motion: Motion) -> str:
        step, seconds = motion.net, motion.seconds
        if not motion.is_pose:
            if self._config.verbatim:
                raise InputError(
                    f"{self._config.model}: the output is no pose. Check the weights, or set precision=float32."
                )
            return "the estimator's output is no pose"
        if self._config.verbatim:
            return ""
        # The constant terms allow for noise and corrections, which do not shrink with the time between rigs.
        if motion.scaled and step.distance_m > 0.2 + self._config.max_speed_m_s * seconds:
            return f"refused a step of {step.distance_m:.1f} m in {seconds:.2f} s (max_speed_m_s)"
        if step.angle_deg > 2 + self._config.max_turn_deg_s * seconds:
            return f"refused a turn of {step.angle_deg:.0f} degrees in {seconds:.2f} s (max_turn_deg_s)"
        return ""
