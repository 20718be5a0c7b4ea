"""Measurements against targets and peers. A benchmark is a module with `measure(inputs)`, which yields `Figure`s."""

BENCHMARKS = {
    "stereo": "accuracy and time on cameras 0 and 1 of each recording, beside ORB-SLAM3",
    "rest": "motion reported while real images only vibrate",
    "gaps": "accuracy and coverage at irregular gaps of up to 7 s, beside ORB-SLAM3",
    "cameras": "all of a recording's cameras, beside its first two",
    "simulated": "drift, scale and honesty of covariance on the simulator's rigs",
    "startup": "time until a new process can track",
}
