"""Choosing the device, and the number format that it runs fastest."""

import ctypes
import platform
import re
from typing import TypeVar

import torch

from skyspeck.core.errors import SkyspeckError

Module = TypeVar("Module", bound=torch.nn.Module)

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def choose_device(name: str | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name.lower()):
        raise SkyspeckError(f"unknown device {name!r}; give cpu, cuda or cuda:N")
    device = torch.device(name.lower())
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SkyspeckError(f"device {name}: torch finds no such GPU")
    return device


def on_device(module: Module, device: torch.device) -> Module:
    return module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device, enabled: bool = True) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled and has_bf16(device))


def keep_freed_memory() -> None:
    """Stop glibc returning each large tensor to the system, to be faulted in again next step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
