"""From pixels to detections: sizing, tiling, back ends and merging."""
