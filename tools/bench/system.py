"""What the benchmark asks of Linux and glibc: memory use and the page cache."""

import ctypes
import os
import resource
import subprocess
import sys
from pathlib import Path

# Environments for a worker. Page faults can cost more than a codec does.
AS_INSTALLED: dict[str, str] = {}
HUGE_PAGES = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "THP_MEM_ALLOC_ENABLE": "1",  # Read by torch.
}
# Freed memory stays mapped, so from the second run on nothing faults.
WARM_HEAP = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:"
    f"glibc.malloc.trim_threshold={1 << 40}:glibc.malloc.top_pad={1 << 26}"
}

# A child's peak starts from its parent's, so the parent has to be small.
_PEAK_OF_CHILD = """
import os, sys
pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
_, status, usage = os.wait4(pid, 0)
print(usage.ru_maxrss)
sys.exit(status != 0)
"""


class PeakMemory:
    """The most that this process has grown since the object was made."""

    def __init__(self) -> None:
        release_memory()
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        self._start = self._peak()

    def growth(self) -> int:
        """In bytes."""
        return self._peak() - self._start

    @staticmethod
    def _peak() -> int:
        status = Path("/proc/self/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024


def peak_of_command(*command: str | Path) -> int:
    """Runs a command and returns its peak resident memory in bytes."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", _PEAK_OF_CHILD, *command],
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stderr.strip()}")
    return int(done.stdout.split()[-1]) * 1024


def release_memory() -> None:
    """Hands freed memory back, so that the next allocation is fresh."""
    ctypes.CDLL(None).malloc_trim(0)


def share_one_heap() -> None:
    """Keeps threads from heaps of their own, which are never handed back."""
    m_arena_max = -8
    ctypes.CDLL(None).mallopt(m_arena_max, 1)


def sync(path: Path) -> None:
    """Waits until a file or folder is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def evict(path: Path) -> None:
    """Drops a synced, unmapped file from the page cache."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cache(path: Path) -> None:
    """Brings a file into the page cache."""
    with path.open("rb") as file:
        while file.read(1 << 20):
            pass


def bytes_read_from_disk() -> int:
    """How much this process has read that the page cache did not hold."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_inblock * 512
