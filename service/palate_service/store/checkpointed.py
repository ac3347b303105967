"""A hash that holds its own checkpoint, and is changed by a compare-and-set on that."""

from collections.abc import Collection, Mapping
from itertools import chain

from palate_service.store.connection import Command

# The fields that are no user's id: an id is never empty, and UTF-8 never holds the byte 255.
CHECKPOINT = b""
MARKER = b"\xff"  # followed by a hash of the id; alone, it holds the number of markers
PAGE = 500  # fields in one step of a scan

# The first line makes a full Redis refuse the script whole, before any of its writes.
_SAVE = r"""#!lua
if (redis.call('HGET', KEYS[1], '') or '') ~= ARGV[1] then return 0 end
local first_marker = 4 + tonumber(ARGV[2])
local first_user = first_marker + 2 * tonumber(ARGV[3])
for i = 4, first_marker - 1 do redis.call('HDEL', KEYS[1], ARGV[i]) end
for i = first_marker, first_user - 1, 2 do
  redis.call('HINCRBY', KEYS[1], '\255', redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]))
end
for i = first_user, #ARGV, 2000 do
  redis.call('HSET', KEYS[1], unpack(ARGV, i, math.min(i + 1999, #ARGV)))
end
return 1
"""


def saving(
    key: str,
    expected: bytes,
    checkpoint: bytes,
    changed: Mapping[bytes, bytes],
    erased: Collection[bytes],
    markers: Collection[tuple[bytes, bytes]] = (),
) -> Command:
    """Writes a hash's fields and its checkpoint at once, if that is still the expected one."""
    pairs = chain(*markers, (CHECKPOINT, checkpoint), *changed.items())
    return ["EVAL", _SAVE, 1, key, expected, len(erased), len(markers), *erased, *pairs]
