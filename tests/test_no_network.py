"""The kernel ends the process if any code in it, compiled libraries too, opens an IP socket."""

import os
import platform
import signal
import subprocess
import sys

import pytest

SOCKET_CALL = {"x86_64": 41, "aarch64": 198}.get(platform.machine())
pytestmark = pytest.mark.skipif(sys.platform != "linux" or not SOCKET_CALL, reason="needs seccomp")

FORBID = f"""
import ctypes, resource, socket, struct

LOAD, JUMP_IF, RETURN, ALLOW, END_PROCESS = 0x20, 0x15, 0x06, 0x7FFF0000, 0x80000000
NO_NEW_PRIVILEGES, SET_SECCOMP, FILTER = 38, 22, 2
steps = [
    (LOAD, 0, 0, 0), (JUMP_IF, 0, 3, {SOCKET_CALL}),
    (LOAD, 0, 0, 16), (JUMP_IF, 2, 0, socket.AF_INET), (JUMP_IF, 1, 0, socket.AF_INET6),
    (RETURN, 0, 0, ALLOW), (RETURN, 0, 0, END_PROCESS),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
program = struct.pack("HP", len(steps), ctypes.addressof(code))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
prctl = ctypes.CDLL(None).prctl
assert prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0) == prctl(SET_SECCOMP, FILTER, program, 0, 0) == 0
"""

USE = """
import sys
import numpy as np
import skyspeck

for name in dir(skyspeck):
    getattr(skyspeck, name)
skyspeck.media.images.write_image("a.jpg", np.zeros((64, 96, 3), np.uint8))
for model, device in (("aerial", "cpu"), ("aerial", "onnxruntime"), (sys.argv[1], "cpu")):
    detector = skyspeck.Detector(model, size=96, device=device)
    assert skyspeck.detect_files("a.jpg", detector).images == 1
# It would send from a process of its own, whose end would go unnoticed here.
assert "openvino_telemetry" not in sys.modules
"""


def run(code, folder, *args):
    (home := folder / "home").mkdir()
    # Some libraries keep quiet when they see that they run in CI.
    settings = {name: os.environ[name] for name in ("PATH", "SKYSPECK_CACHE")} | {"HOME": str(home)}
    command = [sys.executable, "-c", FORBID + code, *args]
    return subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)


def test_the_guard_works(tmp_path):
    assert run("socket.socket()", tmp_path).returncode == -signal.SIGSYS


def test_importing_everything_and_running_each_runtime_opens_no_socket(tmp_path):
    from skyspeck.core.bundled import WEIGHTS, model_file

    finished = run(USE, tmp_path, model_file("aerial", WEIGHTS))
    assert finished.returncode == 0, finished.stderr
    assert not list((tmp_path / "home").iterdir()), "a library left an identifier or a queue behind"
