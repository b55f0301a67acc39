"""The memory and CPU limits of this process's Linux control groups, versions 1 and 2.

A limit on any ancestor applies too: Slurm limits the job, and runs each task in a descendant.
"""

import math
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROCESS_DIRECTORY = Path("/proc/self")
# The limit file, the usage file, and the prefix of the hierarchical keys in memory.stat.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.high", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def get_cgroup_free_bytes(process_directory: Path = _PROCESS_DIRECTORY) -> int | None:
    """Return the bytes left under the tightest memory limit, or None if there is no limit.

    The usage of a group includes all its members, but not page cache, which the kernel reclaims.
    """
    free_byte_counts = []
    for directory in _iter_cgroup_directories(process_directory, "memory"):
        for limit_file, usage_file, prefix in _MEMORY_FILES:
            limit = _read_text(directory / limit_file)
            if not limit.isdigit():
                continue
            usage = int(_read_text(directory / usage_file) or 0)
            statistics = _read_text(directory / "memory.stat")
            cache_sizes = re.findall(rf"^{prefix}(?:in)?active_file (\d+)$", statistics, re.M)
            free_byte_counts.append(int(limit) - max(0, usage - sum(map(int, cache_sizes))))
    return min(free_byte_counts, default=None)


def get_cgroup_cpu_count(process_directory: Path = _PROCESS_DIRECTORY) -> int | None:
    """Return the tightest CPU quota in cores, rounded up, or None if there is no quota."""
    cpu_counts = []
    for directory in _iter_cgroup_directories(process_directory, "cpu"):
        fields = _read_text(directory / "cpu.max").split() or [
            _read_text(directory / name) for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")
        ]
        if all(field.isdigit() for field in fields):
            quota, period = map(int, fields)
            cpu_counts.append(math.ceil(quota / period))
    return min(cpu_counts, default=None)


def _iter_cgroup_directories(process_directory: Path, controller: str) -> Iterator[Path]:
    """Yield the directory of the process's group for `controller`, and each visible ancestor."""
    group_paths = {}
    for line in _read_text(process_directory / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            group_paths["cgroup2"] = PurePosixPath(path)
        elif controller in controllers.split(","):
            group_paths["cgroup"] = PurePosixPath(path)
    for line in _read_text(process_directory / "mountinfo").split("\n"):
        mount_fields, _, file_system_fields = line.partition(" - ")
        file_system = file_system_fields.partition(" ")[0]
        if file_system not in group_paths:
            continue
        if file_system == "cgroup" and controller not in line.rpartition(" ")[2].split(","):
            continue
        root, mount_point = map(_unescape_mount_field, mount_fields.split(" ")[3:5])
        # A container mounts its own group as the root.
        if group_paths[file_system].is_relative_to(root):
            relative_path = group_paths[file_system].relative_to(root)
            yield from (Path(mount_point, path) for path in (relative_path, *relative_path.parents))


def _unescape_mount_field(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _read_text(path: Path) -> str:
    """Return the content of `path`, or an empty string if it cannot be read."""
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape").strip()
    except OSError:
        return ""
