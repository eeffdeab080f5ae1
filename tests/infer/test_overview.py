import numpy as np

from skyspeck.infer.decode import Finds
from skyspeck.infer.fit import Fit
from skyspeck.infer.overview import with_large_objects


def test_a_part_of_a_large_object_sinks_and_a_person_before_it_stays():
    boxes = np.float32([[110, 110, 250, 230], [300, 200, 340, 290]])
    close = Finds(boxes, np.float32([0.4, 0.4]), np.array([1, 2]))
    distant = Finds(np.float32([[100, 100, 400, 500]]), np.float32([0.7]), np.array([0]))
    finds = with_large_objects(close, distant, Fit(*[(1000, 1000)] * 3), 0.25)
    assert sorted(finds.classes[finds.scores >= 0.25]) == [0, 2]
    assert len(finds.scores) == 3
