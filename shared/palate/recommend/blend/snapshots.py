"""Everything learned, as bytes: a header, then the arrays as they lie in memory."""

import struct

import numpy as np
from xxhash import xxh3_64, xxh3_64_intdigest

from palate.recommend.blend.memory import EDGE, EDGES, FACTS, Memory
from palate.recommend.blend.mix import STATE, Mix

VERSION = 1
_MAGIC = b"palate-b"
_HEADER = struct.Struct("<8sQQ")  # magic, version, checksum of the rest
_COUNTERS = struct.Struct("<qq")  # clock, slots used


def dump(memory: Memory, mix: Mix) -> bytes:
    used = memory.used
    arrays = mix.state.reshape(1), memory.facts[:used], memory.edges[:used], memory.leaders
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
    sizes = [_COUNTERS.size, STATE.itemsize, used * FACTS.itemsize, used * EDGES * EDGE.itemsize]
    _, state, facts, edges, leaders = np.split(np.frombuffer(body, np.uint8), np.cumsum(sizes))
    mix.state[...] = state.view(STATE)[0]
    mix.prepare()
    memory.counters["clock"] = clock
    room = len(memory.facts) - 1
    memory.refill(facts.view(FACTS), edges.view(EDGE).reshape(used, EDGES).copy(), room)
    if memory.used == used:  # Equally hot leaders keep their order, as on the other workers.
        memory.leaders[...] = leaders.view(np.uint32).reshape(memory.leaders.shape)
