"""Choose the device and the precision, and keep memory allocation cheap."""

import ctypes
import functools
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

import torch

from astrapop_lib.progress import UNATTENDED

Precision = Literal["auto", "bf16", "fp32"]

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h
_put_off = ContextVar("put_off", default=False)


@functools.cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL("libc.so.6") if platform.libc_ver()[0] == "glibc" else None


@functools.cache
def device() -> torch.device:
    """CUDA if there is one, then Apple's MPS, then the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))  # `accelerate launch` sets that
    if torch.backends.mps.is_available():
        return torch.device("mps")
    if libc := _glibc():
        # glibc hands every large freed tensor back to the kernel, and the next step pays
        # a page fault for each 4 KB of it. Keep the memory until `release_memory`.
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
    return torch.device("cpu")


def has_fast_bf16() -> bool:
    """Emulated bf16 is slower than fp32, so only real instructions count."""
    if device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device().type == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    features = torch.cpu.get_capabilities()
    return torch.backends.mkldnn.is_available() and any(features.get(f) for f in ("avx512_bf16", "amx_bf16", "bf16"))


def dtype(precision: Precision) -> torch.dtype:
    """The type of frozen weights and activations. Trained weights are always fp32."""
    use_bf16 = has_fast_bf16() if precision == "auto" else precision == "bf16"
    return torch.bfloat16 if use_bf16 else torch.float32


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Put off `release_memory` on a CPU, so that one model's memory serves the next with no page faults."""
    token = _put_off.set(device().type == "cpu")
    try:
        yield
    finally:
        _put_off.reset(token)
        release_memory()


def release_memory() -> None:
    """Give freed models back to the system, so that an idle notebook holds little. `astrapop run` is never idle."""
    if _put_off.get():
        return
    gc.collect()
    if device().type != "cpu":
        torch.accelerator.empty_cache()
    elif (libc := _glibc()) and UNATTENDED not in os.environ:
        libc.malloc_trim(0)
