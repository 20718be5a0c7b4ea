import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamrig_ros.sensors.synchroniser import QUEUE_IMAGES, Synchroniser

MS = 1_000_000
START = 1_000_000 * MS


def run(events, cameras, **options):
    """Events are (arrival in s, camera, stamp, item). Returns each instant's items, and when it came out."""
    synchroniser, out = Synchroniser(cameras, **options), []
    for arrival_s, camera, stamp_ns, item in sorted(events):
        out += [(instant, arrival_s) for instant in synchroniser.add(camera, stamp_ns, item, arrival_s)]
    out += [(instant, np.inf) for instant in synchroniser.flush()]
    return [tuple(m and m[1] for m in instant.members) for instant, _ in out], [when for _, when in out]


def stream(cameras, count, skip=lambda camera, index: False, delay_s=lambda camera: 0.001 * camera):
    """30 Hz."""
    pairs = ((camera, index) for index in range(count) for camera in range(cameras))
    return [(i / 30 + delay_s(c), c, START + i * 33_333_333, i) for c, i in pairs if not skip(c, i)]


@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([1, 5, 10, 30, 60, 120]), st.floats(0, 0.3))
def test_every_image_lands_in_its_own_instant_and_no_other(seed, cameras, rate_hz, loss):
    rng = np.random.default_rng(seed)
    spread_s = min(0.25 / rate_hz, 0.03)
    offsets_s, delays_s = rng.uniform(0, 0.8 * spread_s, cameras), rng.uniform(0, 0.3, cameras)
    kept = rng.random((60, cameras)) >= loss
    events = [
        (
            i / rate_hz + delays_s[c],
            c,
            START + round(1e9 * (i / rate_hz + offsets_s[c] + rng.uniform(0, 0.2 * spread_s))),
            i,
        )
        for i, c in np.argwhere(kept).tolist()
    ]
    instants, _ = run(events, cameras)
    assert all(len(set(items) - {None}) == 1 for items in instants)
    if rate_hz > 1:  # Slower than the patience, each loss counts as an outage.
        assert instants == [tuple(i if k else None for k in row) for i, row in enumerate(kept) if row.any()]


def test_a_complete_rig_comes_out_with_its_last_image():
    instants, times = run(stream(4, 10), 4)
    assert instants == [(i,) * 4 for i in range(10)]
    assert times == pytest.approx([i / 30 + 0.003 for i in range(10)])


def test_one_lost_image_costs_one_frame_of_delay_and_nothing_after():
    instants, times = run(stream(4, 30, lambda camera, index: (camera, index) == (2, 10)), 4)
    assert instants == [(i, i, None if i == 10 else i, i) for i in range(30)]
    assert times[10] == pytest.approx(11 / 30 + 0.002)


def test_a_dead_camera_is_left_behind_and_taken_back():
    instants, times = run(stream(2, 120, lambda camera, index: camera == 1 and 10 <= index < 70), 2)
    assert instants == [(i, None if 10 <= i < 70 else i) for i in range(120)]
    assert times[10] < 10 / 30 + 0.55
    assert times[40] == pytest.approx(41 / 30)


def test_a_slow_camera_that_returns_is_awaited_again():
    events = stream(2, 120, lambda camera, index: camera == 1 and index < 40, lambda camera: 0.2 * camera)
    assert run(events, 2)[0][50:] == [(i, i) for i in range(50, 120)]


def test_a_lone_image_comes_out_on_a_poll():
    synchroniser = Synchroniser(2)
    assert not synchroniser.add(0, START, "a", 0.0) and not synchroniser.poll(0.4)
    assert [instant.members for instant in synchroniser.poll(0.6)] == [((START, "a"), None)]
    assert not synchroniser.add(1, START + MS, "late", 0.7) and not synchroniser.flush()
    assert (synchroniser.channels[1].late, synchroniser.channels[1].missed) == (1, 1)


@pytest.mark.parametrize("delay_s", [0.001, 0.1])
def test_nothing_is_lost_when_the_clock_steps_back(delay_s):
    events = stream(2, 60, delay_s=lambda camera: delay_s * camera)
    events = [(when, camera, stamp - (i >= 30) * 50_000 * MS, i) for when, camera, stamp, i in events]
    assert run(events, 2)[0] == [(i, i) for i in range(60)]


def test_a_camera_that_sleeps_through_a_reset_rejoins():
    events = stream(2, 200, lambda camera, index: camera == 1 and 10 <= index < 150)
    events = [(when, camera, stamp - (i >= 60) * 1500 * MS, i) for when, camera, stamp, i in events]
    assert run(events, 2)[0][-49:] == [(i, i) for i in range(151, 200)]


@pytest.mark.parametrize("wrong_ns", [0, 10**19])
def test_one_absurd_stamp_costs_that_image_alone(wrong_ns):
    events = [(when, c, wrong_ns if (c, i) == (0, 10) else stamp, i) for when, c, stamp, i in stream(2, 90)]
    assert run(events, 2)[0] == [(None if i == 10 else i, i) for i in range(90)]


def test_repeated_and_overtaken_images_are_dropped():
    events = stream(2, 10)
    assert run([*events, (0.21, 0, events[4][2], 2), (0.11, 1, events[7][2], 3)], 2)[0] == [(i, i) for i in range(10)]


def test_queues_are_bounded_even_if_no_time_passes():
    synchroniser = Synchroniser(2)
    for index in range(1000):
        synchroniser.add(0, START + index * 33 * MS, index, 0.0)
        assert len(synchroniser.channels[0].queue) < QUEUE_IMAGES


def test_a_given_tolerance_pairs_free_running_slow_cameras():
    events = [(i + 0.1 * c, c, START + i * 1000 * MS + c * 100 * MS, i) for i in range(8) for c in range(2)]
    assert run(events, 2, tolerance_ms=200)[0] == [(i, i) for i in range(8)]
    assert all(None in items for items in run(events, 2)[0])
