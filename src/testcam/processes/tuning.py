"""Performance settings for testcam's own processes. They never reach the command."""

import ctypes
import gc
import logging
import resource

from testcam.log import suppress_and_log

#: numpy would start a thread per core for matrix operations, which testcam does not use.
NUMPY_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1"}

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8

logger = logging.getLogger(__name__)


def configure_malloc() -> None:
    """Keep frame buffers on the heap. Mapping new pages for each costs more than filling them."""
    _call_glibc("mallopt", _M_MMAP_THRESHOLD, 32 << 20)
    _call_glibc("mallopt", _M_TRIM_THRESHOLD, 48 << 20)
    # With an arena per thread, the next encoder could not reuse the memory of a closed one.
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def raise_gc_threshold() -> None:
    """Collect less often: imports allocate tens of thousands of objects, and none is garbage."""
    gc.set_threshold(20_000)


def trim_heap() -> None:
    """Return free heap pages to the kernel, such as those that closed encoders leave."""
    _call_glibc("malloc_trim", 0)


def raise_open_file_limit() -> None:
    """Raise the soft limit: each video stays open, and a suite may start a display for each test."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress_and_log(logger, "raise RLIMIT_NOFILE", OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


def _call_glibc(name: str, *arguments: int) -> None:
    """Call the function `name`, if this system's C library has it."""
    if function := getattr(ctypes.CDLL(None), name, None):
        function(*arguments)
