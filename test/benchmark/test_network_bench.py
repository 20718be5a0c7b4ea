from streamrig_ros.benchmark import preprocessing
from streamrig_ros.benchmark.inputs import Inputs


def test_the_live_view_of_a_textured_scene_is_the_authors():
    figures = {figure.quantity: figure for figure in preprocessing.measure(Inputs(repeats=1))}
    assert figures["mean difference, grey levels"].met
