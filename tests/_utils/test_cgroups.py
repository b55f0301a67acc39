import sys

import pytest

from pyintout._utils import memory, threads
from pyintout._utils.cgroups import get_cgroup_cpu_count, get_cgroup_free_bytes

V2_MOUNT = "30 25 0:26 {root} {directory} rw shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1_MOUNTS = """\
40 36 0:36 / {directory}/cpuset rw - cgroup cgroup rw,cpuset
41 36 0:37 / {directory}/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
42 36 0:38 / {directory}/memory rw - cgroup cgroup rw,memory
43 36 0:39 / {directory}/unified rw - cgroup2 cgroup2 rw"""


@pytest.fixture
def create_tree(tmp_path):
    """Create a fake /proc/self and cgroup file system, and return the former."""

    def create(membership, mounts, files, root="/"):
        directory = tmp_path / "control groups"
        for name, content in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(f"{content}\n")
        escaped_directory = str(directory).replace(" ", r"\040")
        (tmp_path / "mountinfo").write_text(mounts.format(root=root, directory=escaped_directory))
        (tmp_path / "cgroup").write_text(membership)
        return tmp_path

    return create


def test_v2_uses_the_tightest_ancestor_and_counts_other_members(create_tree):
    files = {
        "slurm/job/memory.max": 1000,
        "slurm/job/memory.current": 900,
        "slurm/job/memory.stat": "anon 600\nfile 300\ninactive_file 150\nactive_file 50\nshmem 100",
        "slurm/job/cpu.max": "250000 100000",
        "slurm/job/step/memory.max": 800,
        "slurm/job/step/memory.current": 100,
        "slurm/job/step/task/memory.max": "max",
        "slurm/job/step/task/cpu.max": "max 100000",
        "slurm/other_job/memory.max": 1,
    }
    process = create_tree("0::/slurm/job/step/task\n", V2_MOUNT, files)
    assert get_cgroup_free_bytes(process) == 300
    assert get_cgroup_cpu_count(process) == 3


def test_v1_uses_the_hierarchy_of_each_controller(create_tree):
    files = {
        "memory/memory.limit_in_bytes": 9223372036854771712,
        "memory/job/memory.limit_in_bytes": 1000,
        "memory/job/memory.usage_in_bytes": 700,
        "memory/job/memory.stat": "inactive_file 1\ntotal_inactive_file 200",
        "memory/job/task/memory.limit_in_bytes": 9223372036854771712,
        "cpu,cpuacct/cpu.cfs_quota_us": -1,
        "cpu,cpuacct/cpu.cfs_period_us": 100000,
        "cpu,cpuacct/batch/cpu.cfs_quota_us": 50000,
        "cpu,cpuacct/batch/cpu.cfs_period_us": 100000,
    }
    membership = "4:memory:/job/task\n3:cpu,cpuacct:/batch\n2:cpuset:/other\n0::/\n"
    process = create_tree(membership, V1_MOUNTS, files)
    assert get_cgroup_free_bytes(process) == 500
    assert get_cgroup_cpu_count(process) == 1


@pytest.mark.parametrize("root", ["/", "/docker/abc"])
def test_a_container_mounts_its_own_group_as_the_root(create_tree, root):
    files = {"memory.max": 1000, "memory.high": 700, "memory.current": 100}
    assert get_cgroup_free_bytes(create_tree(f"0::{root}\n", V2_MOUNT, files, root)) == 600


def test_no_limit_and_no_cgroups_give_none(create_tree, tmp_path):
    unlimited = create_tree("0::/\n", V2_MOUNT, {"memory.max": "max", "cpu.max": "max 100000"})
    for process in (unlimited, tmp_path / "absent"):
        assert get_cgroup_free_bytes(process) is None
        assert get_cgroup_cpu_count(process) is None


@pytest.mark.skipif(sys.platform != "linux", reason="cgroups exist only on Linux")
def test_cgroup_limits_bound_the_memory_and_the_threads(monkeypatch):
    monkeypatch.setattr(memory, "get_cgroup_free_bytes", lambda: 123)
    monkeypatch.setattr(threads, "_get_cpu_quota", lambda: 3)
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    assert (memory.get_available_bytes(), threads.count_usable_cores()) == (123, 3)
