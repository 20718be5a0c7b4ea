import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In a parallel run, DDS stays in one process, the full-size weights in one, and each other file in one."""
    for item in items:
        dds = item.path.parent.name == "ros" or item.path.name == "test_bench.py"
        group = "dds" if dds else "full_size" if "full_size" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", report.longrepr[2]


@pytest.fixture(scope="session")
def shared():
    """Other people's recordings and calibrations, which lie beside the checkout and never in it."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "recordings").is_dir():
        pytest.skip("needs the real recordings and calibrations in ../shared")
    return folder


@pytest.fixture(scope="session")
def full_size(tmp_path_factory):
    """The folder that synthetic.py writes."""
    import synthetic

    folder = tmp_path_factory.mktemp("synthetic")
    synthetic.main(folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def stereo_walk(tmp_path_factory):
    """A short simulated recording of a stereo pair, in motion from the first rig."""
    from support import write_stereo_walk

    return write_stereo_walk(tmp_path_factory.mktemp("walk") / "walk")
