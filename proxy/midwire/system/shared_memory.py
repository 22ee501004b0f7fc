"""System V shared memory, which is how a program built for AFL++ expects to report.

A segment is marked for removal as soon as it is made, so it cannot outlive its users. Only Linux
lets others attach to it after that. Its pages cost nothing until they are touched.
"""

import ctypes
import errno
import mmap
import os
import pwd
import sys

_PRIVATE, _CREATE, _NO_RESERVE = 0, 0o1000, 0o10000
_REMOVE, _SET, _STAT = 0, 1, 2
_FAILED = ctypes.c_void_p(-1).value

_libc = ctypes.CDLL(None, use_errno=True)
_libc.shmat.restype = ctypes.c_void_p


class SharedMemory:
    """Raises OSError."""

    def __init__(self, size: int, mode: int) -> None:
        if sys.platform != "linux":
            raise OSError(errno.ENOSYS, "it needs Linux")
        self.id: int = _libc.shmget(_PRIVATE, ctypes.c_size_t(size), _CREATE | _NO_RESERVE | mode)
        if self.id < 0:
            raise _last_error()
        self._address: int = _libc.shmat(self.id, None, 0)
        error = _last_error()
        _libc.shmctl(self.id, _REMOVE, None)
        if self._address == _FAILED:
            raise error
        self.size = size
        self.view = memoryview((ctypes.c_ubyte * size).from_address(self._address)).cast("B")

    def close(self) -> None:
        self.view.release()
        _libc.shmdt(ctypes.c_void_p(self._address))

    def zero(self, length: int) -> None:
        ctypes.memset(self._address, 0, length)

    def discard(self) -> None:
        """Zero all of it, and give its pages back."""
        _libc.madvise(ctypes.c_void_p(self._address), ctypes.c_size_t(self.size), mmap.MADV_REMOVE)

    def touched_until(self, start: int, stop: int) -> int:
        """The end of the last page between the two that any process has touched, else `start`."""
        pages = ctypes.create_string_buffer((stop - start) // mmap.PAGESIZE)
        _libc.mincore(ctypes.c_void_p(self._address + start), ctypes.c_size_t(stop - start), pages)
        return start + len(pages.raw.rstrip(b"\0")) * mmap.PAGESIZE

    def give_to(self, user: str) -> None:
        """Raises KeyError if there is no such user."""
        status = (ctypes.c_uint32 * 64)()  # a shmid_ds, which begins with a key and the owner
        _libc.shmctl(self.id, _STAT, status)
        status[1] = pwd.getpwnam(user).pw_uid
        _libc.shmctl(self.id, _SET, status)


def _last_error() -> OSError:
    number = ctypes.get_errno()
    return OSError(number, os.strerror(number))
