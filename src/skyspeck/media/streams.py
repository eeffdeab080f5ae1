"""Connecting to a network stream or a webcam."""

import os
import re
import ssl
import sys
from dataclasses import dataclass, field
from pathlib import Path

import av
from av.container import InputContainer

from skyspeck.core.errors import SkyspeckError
from skyspeck.media.address import looks_like_address, parse_address

SCHEMES = ("rtsp", "rtsps", "http", "https")
MOST_SECONDS = 3600
_WEBCAM = re.compile(r"\d{1,3}|/dev/(video\d+|v4l/.+)")
_QUICK_START = {"analyzeduration": "300000", "fpsprobesize": "0"}
"""FFmpeg would otherwise study a stream for five seconds before it gives the first frame."""
UNTIMED = frozenset({"mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc"})
"""Formats without timestamps, for which FFmpeg invents 25 frames a second."""
SEGMENTED = frozenset({"hls", "dash"})


@dataclass(frozen=True)
class Connection:
    """How to reach a live source."""

    timeout: float = 5
    """Seconds of silence after which the connection is made again."""
    any_certificate: bool = False
    """Accept a TLS certificate that cannot be verified."""
    webcam_size: str | None = None
    """As "1920x1080". By default the webcam's own choice."""

    def __post_init__(self) -> None:
        if not 0 < self.timeout <= MOST_SECONDS:
            raise SkyspeckError(f"--timeout {self.timeout:g}: give up to {MOST_SECONDS} seconds")
        if self.webcam_size and not re.fullmatch(r"\d{2,5}x\d{2,5}", self.webcam_size):
            raise SkyspeckError(f"--webcam-size {self.webcam_size}: give one such as 1920x1080")


@dataclass(frozen=True)
class Stream:
    name: str
    """Safe to print and store."""
    target: str = field(repr=False)
    options: dict[str, str]
    timeout: float
    driver: str | None = None

    def connect(self) -> InputContainer:
        # FFmpeg's log quotes addresses and passwords, so it goes off even if the program set it on.
        av.logging.set_level(None)
        try:
            return av.open(
                self.target,
                format=self.driver,
                container_options=_QUICK_START | self.options,
                # A camera may say nothing until its next key frame.
                timeout=(2 * self.timeout, self.timeout),
                metadata_errors="replace",
            )
        except av.FFmpegError as error:
            cause = self.cause(error)
        # Raised out here, it keeps no link to FFmpeg's error, which holds the whole address.
        raise SkyspeckError(f"{self.name}: cannot be opened ({cause})")

    def cause(self, error: Exception) -> str:
        """FFmpeg's fixed texts never quote the address."""
        if isinstance(error, av.ExitError | TimeoutError):
            return "timed out"
        if isinstance(error, av.HTTPUnauthorizedError):
            return "wrong or missing user name or password"
        text = getattr(error, "strerror", None) or type(error).__name__
        if text == "Input/output error" and self.driver is None:
            unverified = ", or its certificate is not trusted" * ("tls_verify" in self.options)
            return f"the server is unknown or hung up{unverified}"
        return text

    def is_recording(self, container: InputContainer) -> bool:
        """Whether the server holds a whole video, with an end, and not a live one."""
        formats = set(container.format.name.split(","))
        if self.driver or "mpjpeg" in formats:
            return False
        return bool(container.duration if formats & {*SEGMENTED, "rtsp"} else container.size)


def find_stream(source: str | Path | int, connection: Connection) -> Stream | None:
    """The stream or webcam that `source` names, or None for a file. Nothing is opened yet."""
    text = str(source)
    # Unlike Path.is_file, this does not raise, quoting the address, when it is too long for a name.
    if os.path.isfile(text):  # noqa: PTH113
        return None
    if _WEBCAM.fullmatch(text):
        return _webcam(text, connection)
    if not looks_like_address(text):
        return None
    address = parse_address(text, SCHEMES, "the source is no file, and as an address it")
    options = {"rtsp_flags": "prefer_tcp", "allowed_media_types": "video", "live_start_index": "-1"}
    if address.server.startswith(("rtsps", "https")) and not connection.any_certificate:
        # FFmpeg verifies nothing unless asked, and seeks the authorities in Red Hat's place.
        authorities = ssl.get_default_verify_paths().cafile
        options |= {"tls_verify": "1"} | ({"ca_file": authorities} if authorities else {})
    return Stream(address.name, address.url, options, connection.timeout)


def _webcam(text: str, connection: Connection) -> Stream:
    name = f"webcam {text}"
    options = {"video_size": connection.webcam_size} if connection.webcam_size else {}
    if sys.platform == "darwin":
        # Its default of 29.97 frames a second is one that most Macs refuse.
        driver, target, options = "avfoundation", f"{text}:none", options | {"framerate": "30"}
    elif sys.platform == "win32":
        from av.device import enumerate_input_devices

        cameras = [each for each in enumerate_input_devices("dshow") if "video" in each.media_types]
        if not text.isdecimal() or int(text) >= len(cameras):
            raise SkyspeckError(f"{name}: there is no such camera")
        driver, target = "dshow", f"video={cameras[int(text)].name}"
    else:
        driver, target = "v4l2", f"/dev/video{int(text)}" if text.isdecimal() else text
    return Stream(name, target, options, connection.timeout, driver)
