"""Reads an e-mail (RFC 5322, with MIME) as its recipient would see it. No input raises an error.

The standard library decodes headers and bodies. Parts are split here, since its parser goes through
every line of an attachment and has no limit on depth.
"""

import binascii
import encodings
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.utils import parseaddr, parsedate_to_datetime
from encodings.aliases import aliases
from itertools import islice
from pathlib import PurePosixPath
from pkgutil import iter_modules
from typing import NamedTuple

import orjson

from palate.classify.features.markup import MAX_CHARACTERS, link_hosts, read_html
from palate.records import Fields

MAX_DEPTH, MAX_PARTS = 10, 100
MAX_HEADER_CHARACTERS = 1000

_BLANK_LINE = re.compile(r"(?:\A|\n)\r?\n")
_STARTS_WITH_HEADER = re.compile(r"From |[!-9;-~]{1,100}+:|\r?\n")
_HEADER = re.compile(
    r"^(from|to|subject|date|message-id|content-(?:type|disposition|transfer-encoding))"
    r"[ \t]*+:(.*+(?:\n[ \t].*+)*+)",
    re.I | re.M,
)
_NOT_BASE64 = bytes(byte for byte in range(128) if not re.match("[A-Za-z0-9+/]", chr(byte)))
_SURROGATE = re.compile("[\ud800-\udfff]")
# Python remembers every name that it is asked for, so it is asked only for those that it has.
# Some of its codecs are not character sets, and are very slow.
_CHARSETS = frozenset(
    name
    for name in (*aliases, *(module.name for module in iter_modules(encodings.__path__)))
    if not re.search("ascii|idna|punycode|escape|undefined", name)
)


class Part(NamedTuple):
    content_type: str
    filename: str
    text: str | None  # None for an attachment


def read_mail(raw: str) -> tuple[str, Fields]:
    """The subject and the visible body as one text, and the fields that the mail gives.

    >>> read_mail("From: Ann <ann@work.example>\\nSubject: Lunch\\n\\nAt noon?")
    ('Lunch\\nAt noon?', {'sender': 'ann@work.example', 'sender_domain': 'work.example', \
'subject': 'Lunch'})
    """
    headers, parts = _parsed(raw)
    subject = _decoded_header(headers.get("subject", ""))
    texts, hosts, types = [subject], [], []
    for content_type, filename, text in parts:
        if text is None:
            types += [content_type, PurePosixPath(filename).suffix.lower()]
        else:
            text, own = read_html(text) if content_type == "text/html" else (text, link_hosts(text))
            texts.append(text)
            hosts += own
    sender = _address(headers.get("from", ""))
    fields: Fields = {
        "sender": sender,
        "sender_domain": sender.rpartition("@")[2],
        "subject": subject,
        "link_hosts": list(dict.fromkeys(hosts)),
        "attachment_types": list(dict.fromkeys(filter(None, types))),
    }
    return "\n".join(filter(None, texts)).strip(), {k: v for k, v in fields.items() if v}


def slimmed_mail(raw: bytes, max_bytes: int) -> str:
    """A mail that reads the same, in UTF-8 and without its attachments' contents.

    If its JSON would still be over `max_bytes`, its longest texts are cut.
    """
    headers, parts = _parsed(raw.decode(errors="surrogateescape"))
    head = [f"{name.title()}: {value}" for name, value in headers.items() if name[:8] != "content-"]
    boundary = "part"
    while any(f"--{boundary}" in (part.text or "") for part in parts):
        boundary = f"part-{binascii.crc32(raw + boundary.encode()):08x}"
    longest = max_bytes
    while True:
        lines = [*head, f"Content-Type: multipart/mixed; boundary={boundary}", ""]
        for content_type, filename, text in parts:
            lines += [f"--{boundary}", f"Content-Type: {content_type}"]
            if text is None:
                name = re.sub(r'["\\\r\n]', "_", filename)
                lines.append(f'Content-Disposition: attachment; filename="{name}"')
            lines += ["", (text or "")[:longest]]
        mail = "\n".join([*lines, f"--{boundary}--", ""])
        if len(orjson.dumps(mail)) <= max_bytes:
            return mail
        if not longest:
            return mail[: max_bytes // 8]  # JSON takes up to six bytes for a character
        longest = longest * 3 // 4


def mail_identity(raw: bytes) -> tuple[str | None, float | None]:
    """A mail's Message-ID, and its Date in epoch seconds."""
    headers, _ = _split(raw.decode(errors="surrogateescape"))
    seconds = None
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(headers.get("date", ""))
        seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    return headers.get("message-id", "").strip("<> ") or None, seconds


def _parsed(raw: str) -> tuple[Message, list[Part]]:
    headers, body = _split(raw)
    return headers, list(_parts(headers, body, 0, iter(range(MAX_PARTS))))


def _split(raw: str) -> tuple[Message, str]:
    """The headers that matter, and the body."""
    headers, raw = Message(), raw.removeprefix("\ufeff")
    if "\n" not in raw:  # old Macs end lines with a carriage return
        raw = raw.replace("\r", "\n")
    if not _STARTS_WITH_HEADER.match(raw):
        return headers, raw
    head, *body = _BLANK_LINE.split(raw, maxsplit=1)
    for name, value in _HEADER.findall(head):
        if name not in headers:
            unfolded = value[:MAX_HEADER_CHARACTERS].replace("\r", "").replace("\n", "")
            headers[name.lower()] = _repaired(unfolded, None).strip()
    return headers, "".join(body)


def _parts(headers: Message, body: str, depth: int, allowance: Iterator[int]) -> Iterator[Part]:
    """The parts that a mail program would show or attach. Each takes one of the `allowance`."""
    content_type = headers.get_content_type()[:100]
    is_nested = content_type.startswith("multipart/") or content_type == "message/rfc822"
    if is_nested and depth < MAX_DEPTH and (children := _children(headers, body)):
        nested = [
            list(_parts(*_split(child), depth + 1, allowance))
            for child, _ in zip(children, allowance, strict=False)
        ]
        if content_type == "multipart/alternative" and len(nested) == len(children):
            nested = sorted(nested, key=_preference)[-1:]
        elif rest := "\n".join(children[len(nested) :]):  # too many parts must not hide words
            nested.append([_undecoded(rest)])
        for parts in nested:
            yield from parts
    elif is_nested:  # broken or too deep, which must not hide its words
        yield _undecoded(body)
    elif content_type.startswith("text/") and headers.get_content_disposition() != "attachment":
        yield Part(content_type, "", _decoded_body(headers, body[:MAX_CHARACTERS]))
    else:
        name = _parameter(headers, "filename", "content-disposition") or _parameter(headers, "name")
        yield Part(content_type, _decoded_header(name), None)


def _undecoded(text: str) -> Part:
    return Part("text/plain", "", _repaired(text[:MAX_CHARACTERS], None))


def _preference(alternative: list[Part]) -> tuple[bool, bool]:
    """Mail programs show HTML if there is any, or else plain text."""
    types = {part.content_type for part in alternative if (part.text or "").strip()}
    return "text/html" in types, "text/plain" in types


def _children(headers: Message, body: str) -> list[str]:
    if headers.get_content_maintype() == "message":
        return [body]
    if not (boundary := _parameter(headers, "boundary")):
        return []
    # One boundary may start with another, so a delimiter must also end its line.
    children: list[list[str]] = []
    delimiter = f"\n--{boundary}"
    for piece in islice(f"\n{body}".split(delimiter, 100 * MAX_PARTS), 1, None):
        line, _, rest = piece.partition("\n")
        if line.rstrip() == "--":
            break
        if not line.strip():
            children.append([rest])
        elif children:
            children[-1].append(piece)
    return [delimiter.join(pieces).removesuffix("\r") for pieces in children]


def _parameter(headers: Message, name: str, header: str = "content-type") -> str:
    try:
        value = headers.get_param(name, "", header)
    except (ValueError, TypeError):  # an ill-formed RFC 2231 parameter
        return ""
    if isinstance(value, tuple):
        return _text(value[2].encode("latin-1", "replace"), value[0]).strip()
    return value.strip()


def _decoded_body(headers: Message, body: str) -> str:
    encoding = headers.get("content-transfer-encoding", "").lower()
    charset = _parameter(headers, "charset")
    if encoding == "base64":
        digits = body.encode("ascii", "ignore").translate(None, _NOT_BASE64)
        whole = digits[:-1] if len(digits) % 4 == 1 else digits  # one digit is less than a byte
        return _text(binascii.a2b_base64(whole + b"=="), charset)
    if encoding == "quoted-printable":
        return _text(binascii.a2b_qp(_bytes(body)), charset)
    # Some character sets, such as ISO-2022-JP, use only the bytes of ASCII.
    return _text(body.encode(), charset) if body.isascii() else _repaired(body, charset)


def _decoded_header(value: str) -> str:
    with suppress(HeaderParseError, ValueError):
        value = "".join(_decoded_piece(piece, charset) for piece, charset in decode_header(value))
    return _SURROGATE.sub("", value).strip()


def _decoded_piece(piece: str | bytes, charset: str | None) -> str:
    if isinstance(piece, str):
        return piece
    return _text(piece, charset) if charset else piece.decode("raw-unicode-escape", "replace")


def _address(value: str) -> str:
    # The parser recurses on nested comments and groups, and no real sender has many.
    is_plain = value.count("(") + value.count(":") < 20
    return parseaddr(value)[1].lower() if is_plain else ""


def _repaired(text: str, charset: str | None) -> str:
    """The text, decoded again if it holds bytes that were not UTF-8."""
    return _text(_bytes(text), charset) if not text.isascii() and _SURROGATE.search(text) else text


def _bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="ignore")


def _text(data: bytes, charset: str | None) -> str:
    """By the stated character set if there is such a one, or else as UTF-8 or Windows-1252."""
    if (charset := encodings.normalize_encoding((charset or "").lower())) in _CHARSETS:
        with suppress(LookupError, ValueError):
            text = data.decode(charset, "replace")
            return text if text.isascii() else _SURROGATE.sub("", text)
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")
