"""An mbox, a Maildir or .eml files, as one JSON object for each mail."""

import mailbox
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import IO

from palate.classify.features.mail import mail_identity, slimmed_mail
from palate.mapping import encode_json
from palate_service.errors import UserError

MAX_MAIL_BYTES = 900_000


def mbox(file: IO[bytes]) -> Iterator[bytes]:
    # The library takes only a path, and an unpacked file has no name.
    with closing(mailbox.mbox(f"/dev/fd/{file.fileno()}", create=False)) as box:
        yield from _lines(map(box.get_bytes, box.iterkeys()))


def mail_files(path: Path) -> Iterator[bytes]:
    """Subfolders are left out, since they are other mailboxes, such as Junk or Sent."""
    paths = [*path.glob("cur/[!.]*"), *path.glob("new/[!.]*"), *path.glob("[!.]*.[eE][mM][lL]")]
    if not paths and path.is_dir():
        raise UserError("a folder must hold .eml files, or be a Maildir with mail in cur or new")
    return _lines(map(Path.read_bytes, sorted(paths) or [path]))


def _lines(mails: Iterable[bytes]) -> Iterator[bytes]:
    for raw in filter(bytes.strip, mails):
        name, seconds = mail_identity(raw)
        mail = {  # A sender's ill-formed id or date must not keep a mail from being learned.
            "message_id": name if name and "@" in name and len(name.encode()) < 250 else None,
            "text": slimmed_mail(raw.replace(b"\r\n", b"\n").rstrip(), MAX_MAIL_BYTES),
            "format": "email",
            "timestamp": seconds if seconds and 0 < seconds < 1e10 else None,
        }
        yield encode_json(mail) + b"\n"
