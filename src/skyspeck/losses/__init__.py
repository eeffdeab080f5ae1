"""Assignment of boxes to anchors, and the detection losses."""
