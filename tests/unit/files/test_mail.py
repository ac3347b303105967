import gzip
import mailbox
from email.message import EmailMessage

import pytest

from palate.classify.features.mail import read_mail
from palate_service.errors import UserError


def mail(body, attachment=None, **headers):
    message = EmailMessage()
    for name, value in {"From": "ann@example.com", "Subject": "Café", **headers}.items():
        message[name.replace("_", "-")] = value
    message.set_content(body, charset="latin-1", cte="base64")
    if attachment:
        message.add_attachment(attachment, "application", "pdf", filename="bill.pdf")
    return message


MAILS = [
    mail("Crème", bytes(3_000_000), Message_ID="<1@example.com>", Date="9 Sep 2001 01:46:40 +0000"),
    mail("No id, and a date far away", Date="1 Jan 9999 00:00:00 +0000"),
    mail("A long id", Message_ID=f"<{'x' * 300}@example.com>"),
]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mail")
    box, maildir = mailbox.mbox(folder / "mbox"), mailbox.Maildir(folder / "maildir")
    maildir.add_folder("Sent").add(mail("In another mailbox"))
    (folder / "eml").mkdir()
    (folder / "eml" / "._0.eml").write_bytes(b"what macOS leaves")
    for number, message in enumerate(MAILS):
        box.add(message)
        (folder / "maildir" / ("new" if number else "cur") / f"{number}").write_bytes(
            bytes(message)
        )
        (folder / "eml" / f"{number}.EML").write_bytes(bytes(message).replace(b"\n", b"\r\n"))
    box.close()
    (folder / "gzip").write_bytes(gzip.compress((folder / "mbox").read_bytes(), 1))
    (folder / "crlf").write_bytes((folder / "mbox").read_bytes().replace(b"\n", b"\r\n"))
    return folder


@pytest.mark.parametrize("name", ["mbox", "gzip", "crlf", "maildir", "eml"])
def test_mail_reads_as_it_did_with_its_attachments(read, saved, name):
    result = read("labels", saved / name, label="spam")
    assert not result.bad
    assert [read_mail(x.text) for x in result.records] == [read_mail(x.as_string()) for x in MAILS]
    assert {(x.label, x.format) for x in result.records} == {("spam", "email")}
    assert [x.timestamp for x in result.records] == [1e9, None, None]
    assert result.records[0].message_id == "1@example.com"
    assert result.records == read("labels", saved / "mbox", label="spam").records


def test_one_mail_can_be_tagged_under_an_id_made_from_its_content(read, saved):
    [message] = read("messages", saved / "eml" / "0.EML", map=("message_id=",)).records
    assert (message.format, len(message.message_id)) == ("email", 32)


def test_mail_needs_a_label_and_a_folder_needs_mail(read, saved):
    with pytest.raises(UserError, match="--label NAME"):
        read("labels", saved / "mbox")
    with pytest.raises(UserError, match=r"\.eml files, or be a Maildir"):
        read("labels", saved, label="spam")
