"""Everything learned, as bytes: a header, then the arrays, without the unused edges."""

import struct

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64, xxh3_64_intdigest

from palate.kernels.compiling import kernel
from palate.recommend.blend.memory import EDGE, EDGES, FACTS, NOBODY, Memory
from palate.recommend.blend.mix import STATE, Mix

VERSION = 1
_MAGIC = b"palate-b"
_HEADER = struct.Struct("<8sQQ")  # magic, version, checksum of the rest
_COUNTERS = struct.Struct("<qq")  # clock, slots used


def dump(memory: Memory, mix: Mix) -> bytes:
    used = memory.used
    arrays = mix.state.reshape(1), memory.facts[:used], memory.leaders, _packed(memory.edges[:used])
    parts: list[bytes | memoryview] = [
        _COUNTERS.pack(memory.clock, used),
        *(array.view(np.uint8).data for array in arrays),
    ]
    checksum = xxh3_64()
    for part in parts:
        checksum.update(part)
    return b"".join([_HEADER.pack(_MAGIC, VERSION, checksum.intdigest()), *parts])


def load(data: bytes, memory: Memory, mix: Mix) -> None:
    """Replace what these hold. A snapshot that is refused changes nothing."""
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise ValueError("this is not a snapshot of the blend")
    _, version, checksum = _HEADER.unpack_from(data)
    if version != VERSION:
        raise ValueError(
            f"the blend's snapshot has format {version} and this Palate reads {VERSION}: upgrade it"
        )
    body = memoryview(data)[_HEADER.size :]
    if xxh3_64_intdigest(body) != checksum:
        raise ValueError("the blend's snapshot is damaged: its checksum is wrong")

    clock, used = _COUNTERS.unpack_from(body)
    sizes = [_COUNTERS.size, STATE.itemsize, used * FACTS.itemsize, memory.leaders.nbytes]
    _, state, facts, leaders, edges = np.split(np.frombuffer(body, np.uint8), np.cumsum(sizes))
    mix.state[...] = state.view(STATE)[0]
    mix.prepare()
    memory.counters["clock"] = clock
    room = len(memory.facts) - 1
    memory.refill(facts.view(FACTS), _unpacked(edges.view(EDGE), used), room)
    if memory.used == used:  # Equally hot leaders keep their order, as on the other workers.
        memory.leaders[...] = leaders.view(np.uint32).reshape(memory.leaders.shape)


@kernel
def _packed(edges: NDArray[np.void]) -> NDArray[np.uint64]:
    """The runs end to end. One that is not full keeps the NOBODY that ends it."""
    packed, count = np.empty(edges.size, np.uint64), 0
    for slot in range(len(edges)):
        whole = edges[slot].view(np.uint64)
        for position in range(EDGES):
            packed[count] = whole[position]
            count += 1
            if edges[slot, position]["slot"] == NOBODY:
                break
    return packed[:count]


@kernel
def _unpacked(packed: NDArray[np.void], slots: int) -> NDArray[np.void]:
    edges, count = np.zeros((slots, EDGES), EDGE), 0
    for slot in range(slots):
        for position in range(EDGES):
            edges[slot, position] = edge = packed[count]
            count += 1
            if edge["slot"] == NOBODY:
                break
    return edges
