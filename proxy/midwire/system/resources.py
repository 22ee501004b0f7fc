"""The limits that the system sets on this process."""

import contextlib
import resource

__all__ = ["allow_many_connections"]


def allow_many_connections() -> None:
    """Each client takes two descriptors, and the usual soft limit is only 1,024 or 256."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 1 << 20), hard))
