"""Finding the CUDA device. Only the driver is asked, so no compiler is needed."""

import ctypes
from functools import cache
from pathlib import Path
from typing import Any

from rooflab.store.gpu import Card

DRIVER = "libcuda.so.1"
RENDER_NODES = Path("/sys/class/drm")
_NVIDIA = "0x10de"
# CUdevice_attribute, in cuda.h.
_MULTIPROCESSORS, _L2_BYTES, _MAJOR, _MINOR = 16, 38, 75, 76


class _Refused(Exception):
    pass


def find_card() -> Card | None:
    """The first card that CUDA_VISIBLE_DEVICES allows, which is the one that kernels get."""
    found = card_or_reason()
    return found if isinstance(found, Card) else None


def card_or_reason() -> Card | str:
    found = visible_cards()
    return found if isinstance(found, str) else found[0]


def gpus_key() -> list[str]:
    """Every GPU that a program could use, for a store key. Other vendors' GPUs give a PCI id."""
    cards = visible_cards()
    others = [
        f"{vendor}:{(device / 'device').read_text().strip()}"
        for device in sorted(RENDER_NODES.glob("renderD*/device"))
        if (device / "vendor").exists() and (device / "device").is_file()
        if (vendor := (device / "vendor").read_text().strip()) != _NVIDIA
    ]
    return others if isinstance(cards, str) else [card.key for card in cards] + others


@cache
def visible_cards() -> tuple[Card, ...] | str:
    """The cards that CUDA_VISIBLE_DEVICES allows, or the reason why there is none."""
    try:
        return _describe(ctypes.CDLL(DRIVER))
    except OSError:
        return "no NVIDIA driver is installed"
    except _Refused as refusal:
        return f"the NVIDIA driver says '{refusal}'"


def _describe(driver: ctypes.CDLL) -> tuple[Card, ...]:
    def call(function: str, *arguments: Any) -> None:
        if status := driver[function](*arguments):
            words = ctypes.c_char_p()
            driver.cuGetErrorString(status, ctypes.byref(words))
            raise _Refused(words.value.decode() if words.value else f"error {status}")

    def number(function: str, *arguments: int, kind: Any = ctypes.c_int) -> int:
        call(function, ctypes.byref(result := kind()), *arguments)
        return int(result.value)

    def card(ordinal: int) -> Card:
        device, version = number("cuDeviceGet", ordinal), number("cuDriverGetVersion")
        name = ctypes.create_string_buffer(256)
        call("cuDeviceGetName", name, len(name), device)
        multiprocessors, l2, major, minor = (
            number("cuDeviceGetAttribute", attribute, device)
            for attribute in (_MULTIPROCESSORS, _L2_BYTES, _MAJOR, _MINOR)
        )
        return Card(
            name=name.value.decode(errors="replace"),
            architecture=10 * major + minor,
            multiprocessors=multiprocessors,
            memory=number("cuDeviceTotalMem_v2", device, kind=ctypes.c_size_t),
            l2=l2,
            driver=f"{version // 1000}.{version % 1000 // 10}",
        )

    call("cuInit", 0)
    return (card(0), *map(card, range(1, number("cuDeviceGetCount"))))
