"""Temporary files in memory, through which rooflab exchanges data with its processes."""

import ctypes
import mmap
import os
from typing import Self

_libc = ctypes.CDLL(None, use_errno=True)


class Scratch:
    """A file in memory with no name: it cannot fill a disk, or outlast a killed run."""

    def __init__(self) -> None:
        # Python builds for old systems, such as conda's, lack os.memfd_create.
        self.descriptor: int = _libc.memfd_create(b"rooflab", 1)
        if self.descriptor < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self.path = f"/proc/{os.getpid()}/fd/{self.descriptor}"

    def mapped(self) -> mmap.mmap | bytes:
        size = os.fstat(self.descriptor).st_size
        return mmap.mmap(self.descriptor, size, prot=mmap.PROT_READ) if size else b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)
