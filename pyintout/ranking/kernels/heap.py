"""A binary max-heap of (priority, value) pairs, each packed in one int64."""

from pyintout._utils.arrays import IndexArray
from pyintout._utils.jit import helper, to_index


@helper
def push_heap(heap: IndexArray, size: int, priority: int, value: int) -> int:
    """Insert a non-negative `value`, and return the new size of the heap."""
    entry, index = (to_index(priority) << 32) | value, size
    while index and heap[(index - 1) >> 1] < entry:
        heap[index] = heap[(index - 1) >> 1]
        index = (index - 1) >> 1
    heap[index] = entry
    return size + 1


@helper
def pop_heap(heap: IndexArray, size: int) -> tuple[int, int, int]:
    """Remove the entry of highest priority; return its priority, its value and the new size."""
    top, entry, index, child = heap[0], heap[size - 1], 0, 1
    size -= 1
    while child < size:
        child += heap[child + 1] > heap[child]
        if heap[child] <= entry:
            break
        heap[index] = heap[child]
        index, child = child, 2 * child + 1
    heap[index] = entry
    return top >> 32, top & 0xFFFFFFFF, size
