"""A sequence of EuRoC MAV (Burri et al., 2016), or of a dataset in its layout: the folder `mav0`."""

from __future__ import annotations

from pathlib import Path

from streamrig_ros.evaluation.trajectory import Trajectory, read_trajectory
from streamrig_ros.files import parsing, read_lines
from streamrig_ros.recordings.folder import camera_folders
from streamrig_ros.recordings.image_files import ImageFiles
from streamrig_ros.sensors.dataset_calibrations import read_euroc
from streamrig_ros.sensors.kalibr import Camchain, join_camchains


class Euroc(ImageFiles):
    """The base is the dataset's body, whose axes are the IMU's, so that poses compare with its truth as they are."""

    kind = "euroc"
    has_body = True

    def _cameras(self) -> dict[int, str]:
        return dict(enumerate(camera_folders(self.path).values()))

    def _calibration(self) -> Camchain:
        return join_camchains([read_euroc(self.path / name / "sensor.yaml") for name in self._cameras().values()])

    def _images(self, name: str) -> dict[int, Path]:
        with parsing(self.path / name / "data.csv", "EuRoC's lines of `stamp,file`"):
            rows = (line.split(",") for _, line in read_lines(self.path / name / "data.csv"))
            listed = {int(stamp_ns): self.path / name / "data" / file.strip() for stamp_ns, file in rows}
        return {stamp_ns: file for stamp_ns, file in listed.items() if file.exists()}

    def _truth(self) -> Trajectory | None:
        path = self.path / "state_groundtruth_estimate0" / "data.csv"
        return read_trajectory(path) if path.exists() else None
