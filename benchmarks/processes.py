"""What Linux says that a process has used."""

import re
import resource
import time
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    # The clock of clock_getcpuclockid(3), which Python lacks. /proc counts only in hundredths.
    return time.clock_gettime(~pid << 3 | 2)


def children_seconds() -> float:
    """Return the CPU time of all the processes that this one has waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def resident_bytes(pid: int) -> int:
    return _status_bytes(pid, "VmRSS")


def peak_bytes(pid: int) -> int:
    return _status_bytes(pid, "VmHWM")


def _status_bytes(pid: int, field: str) -> int:
    if not (found := re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())):
        raise ProcessLookupError(f"process {pid} has ended")
    return 1024 * int(found[1])
