"""Runs a command and measures it. Only Linux gives `private_mb`."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SKYSPECK = (sys.executable, "-m", "skyspeck")
PEER_SCRIPT = Path(__file__).with_name("peer.py")
PEER_ENVIRONMENT = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}


@dataclass
class Measured:
    seconds: float
    peak_mb: float
    """Resident, mapped files included."""
    private_mb: float
    """The most seen that was no mapped file, and so not skyspeck's image cache."""
    output: str


def measure(*command: object, cwd: Path | None = None) -> Measured:
    private_kb, ended = [0], threading.Event()

    def watch(pid: int) -> None:
        while not ended.wait(0.05):
            with suppress(OSError):
                status = Path(f"/proc/{pid}/status").read_text()
                private_kb.extend(map(int, re.findall(r"RssAnon:\s+(\d+)", status)))

    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=errors,
            cwd=cwd,
            env=os.environ | PEER_ENVIRONMENT,
        )
        threading.Thread(target=watch, args=[process.pid], daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        ended.set()
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read()[-2000:]}")
        peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        return Measured(seconds, peak_mb, max(private_kb) / 1e3, output.read())


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")
