"""A sequence of EuRoC MAV (Burri et al., 2016), or of TUM-VI in that layout: the folder `mav0`."""

from __future__ import annotations

from streamrig_ros.evaluation.trajectory import Trajectory, read_tum
from streamrig_ros.files import parsing, read_lines
from streamrig_ros.recordings.folder import camera_folders
from streamrig_ros.recordings.image_files import ImageFiles
from streamrig_ros.recordings.listing import Listing, image_names
from streamrig_ros.sensors.dataset_calibrations import read_euroc
from streamrig_ros.sensors.kalibr import Camchain, join_camchains, read_camchain


class Euroc(ImageFiles):
    """The base is the dataset's body, whose axes are the IMU's, so that poses compare with its truth as they are."""

    kind = "euroc"
    has_body = True

    def _cameras(self) -> dict[int, str]:
        return dict(enumerate(camera_folders(self.path).values()))

    def _calibration(self) -> Camchain:
        if (chain := self.path.parent / "dso" / "camchain.yaml").exists():  # TUM-VI's
            return read_camchain(chain)
        return join_camchains([read_euroc(self.path / name / "sensor.yaml") for name in self._cameras().values()])

    def _images(self, name: str) -> Listing:
        with parsing(self.path / name / "data.csv", "EuRoC's lines of `stamp,file`"):
            rows = (line.split(",") for _, line in read_lines(self.path / name / "data.csv"))
            listed = {int(stamp_ns): file.strip() for stamp_ns, file in rows}
            present = set(image_names(folder := self.path / name / "data"))
            return Listing(folder, {stamp_ns: file for stamp_ns, file in listed.items() if file in present})

    def _truth(self) -> Trajectory | None:
        paths = (self.path / name / "data.csv" for name in ("state_groundtruth_estimate0", "mocap0"))
        return next((read_tum(path) for path in paths if path.exists()), None)
