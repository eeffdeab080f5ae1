"""From a video's frames to tracks, and from tracks to events and counts."""

from skyspeck.video.following import Tracked, follow
from skyspeck.video.tracker import Track, Tracker

__all__ = ["Track", "Tracked", "Tracker", "follow"]
