"""Scores detections against labels, by the rules of COCO, VisDrone or UAVDT."""

from skyspeck.evaluate.protocols import EVAL_CONF, ProtocolName, detection_cap
from skyspeck.evaluate.scores import Scores, score

__all__ = ["EVAL_CONF", "ProtocolName", "Scores", "detection_cap", "score"]
