"""A source's records, whatever their format, as the contract's JSON."""

from palate.inputs.decoding import RecordDecoder
from palate.inputs.sources import Source, Translator, Withdrawal
from palate_service.client.inputs import Keyed
from palate_service.errors import UserError
from palate_service.settings.schema import Servers
from palate_service.stream.records import RawHeaders


class SourceReader:
    """Raises `InvalidRecord` for a record that does not fit, and `Outage` if the registry fails."""

    def __init__(self, source: Source, servers: Servers, decoder: RecordDecoder) -> None:
        self._translator, self._decoder, self._deserializer = Translator(source), decoder, None
        self._keyed = decoder.keyed_item if source.kind == "items" else decoder.keyed_label
        self.may_block = source.format != "json"
        if self.may_block:
            try:
                from palate_service.stream.schema_registry import Deserializer

                self._deserializer = Deserializer(source.format, servers)
            except ImportError:
                raise UserError(
                    f"The source {source.topic} needs Palate's extra `{source.format}`: "
                    f"in Palate's folder, run pip install '.[{source.format}]'"
                ) from None

    def translate(self, value: bytes | None, headers: RawHeaders = ()) -> bytes | None:
        """An event or a message. None stands for a record to ignore."""
        return self._translator.translate(self._json(value, headers))

    def changes(
        self, key: bytes | None, value: bytes | None, headers: RawHeaders = ()
    ) -> list[Keyed]:
        """The valid items or labels that a record writes or erases."""

        def read_key() -> bytes | None:
            return self._deserializer.key(key, headers) if key and self._deserializer else key

        changes = self._translator.changes(read_key, self._json(value, headers))
        return [self._valid(*change) for change in changes]

    def _valid(self, name: str, record: bytes | Withdrawal | None) -> Keyed:
        if isinstance(record, Withdrawal):
            return self._keyed(name.encode(), None)[0], record
        return self._keyed(name.encode(), record)

    def _json(self, value: bytes | None, headers: RawHeaders) -> bytes | None:
        if value is None:
            return None
        self._decoder.check_size(value)
        return self._deserializer.value(value, headers) if self._deserializer else value
