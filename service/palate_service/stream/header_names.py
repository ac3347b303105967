"""Getting past a header whose name is not UTF-8.

Kafka accepts such a record, but aiokafka's compiled parser raises on it, which would block its
partition for good. The parser takes no options, so the codec's error handler is the only way in.
"""

import codecs
import inspect

from aiokafka.consumer.fetcher import PartitionRecords

_PARSING = PartitionRecords._unpack_records.__code__


def tolerate_bad_header_names() -> None:
    codecs.register_error("strict", _strict_unless_parsing)


def _strict_unless_parsing(error: UnicodeError) -> tuple[str | bytes, int]:
    frame = inspect.currentframe()
    if frame and frame.f_back and frame.f_back.f_code is _PARSING:
        return codecs.replace_errors(error)
    raise error
