import re

from support import streamrig


def test_it_times_the_users_rig_in_a_new_process_that_is_offline(stereo_walk, capfd):
    assert streamrig("prepare", "--calibration", stereo_walk / "camchain.yaml") == 0
    output = capfd.readouterr().out
    assert "On 2 simulated cameras of 320x240" in output and float(re.search(r"keeps up with (\S+)", output)[1]) > 0


def test_a_model_that_is_absent_gets_one_message(stereo_walk, capfd):
    assert streamrig("prepare", stereo_walk, "--model", "absent.pth") == 2
    (message,) = capfd.readouterr().err.splitlines()
    assert "absent.pth" in message
