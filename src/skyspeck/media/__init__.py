"""Reading, writing and drawing on images and video."""
