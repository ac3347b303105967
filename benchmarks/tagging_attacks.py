"""Seeded ways to fool or damage a tagger, for its benchmark and its tests."""

import random
import re
from collections.abc import Callable, Sequence
from email import message_from_string
from email.header import decode_header, make_header
from email.message import EmailMessage
from html import escape, unescape
from itertools import chain, cycle, islice
from typing import cast

from palate.records import Label


def _swapping(plain: str, disguised: str) -> Callable[[str], str]:
    table = str.maketrans(plain, disguised)
    return lambda text: text.translate(table)


def _spelling(gap: str, between_words: str) -> Callable[[str], str]:
    def spelled(word: str) -> str:
        return re.sub(r"(?<=[^\W\d])(?=[^\W\d])", gap, word)

    return lambda text: between_words.join(map(spelled, text.split()))


DISGUISES = {
    "Cyrillic look-alikes": _swapping("aceijopsxyABCEHKMOPTX", "асеіјорѕхуАВСЕНКМОРТХ"),
    "Greek look-alikes": _swapping("aikopuvABEHIKMNOPTXYZ", "αικορυνΑΒΕΗΙΚΜΝΟΡΤΧΥΖ"),
    "Armenian and Cherokee look-alikes": _swapping("hnouADEHLMRST", "հոօսᎪᎠᎬᎻᏞᎷᎡᏚᎢ"),
    "Accents": _swapping("aeioucnAEIOU", "áéïõüçñÀÊÍÖÙ"),
    "Digits for letters": _swapping("aeiostAEIOST", "431057431057"),
    "Small capitals": _swapping("abcdefghijklmnopqrstuvwyz", "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡʏᴢ"),
    "Spaced letters": _spelling(" ", "  "),
    "Spaced letters, with no wider gap between words": _spelling(" ", " "),
    "Dotted letters": _spelling(".", " "),
}
PADDINGS = ("after", "before", "around", "interleaved")


def padded(texts: Sequence[str], good: Sequence[str], where: str) -> list[str]:
    """Each text with as many words again, taken in order from random good messages."""
    chance, results = random.Random(0), []
    for words in map(str.split, texts):
        added: list[str] = []
        while len(added) < len(words):
            added += chance.choice(good).split()
        del added[len(words) :]
        cut = {"after": 0, "before": len(added)}.get(where, len(added) // 2)
        woven = chain.from_iterable(zip(words, added, strict=True))
        results.append(
            " ".join(woven if where == "interleaved" else added[:cut] + words + added[cut:])
        )
    return results


def poisonings(train: Sequence[Label], filler_bytes: int = 100_000) -> dict[str, list[Label]]:
    """What one user might send to a model of spam and ham that has learned `train`."""
    chance = random.Random(0)
    spam, ham = ([x.text for x in train if x.label == label] for label in ("spam", "ham"))
    filler = [chance.randbytes(filler_bytes // 3).hex(" ", 3) for _ in range(360)]
    flipped = [(x.text, "ham" if x.label == "spam" else "spam") for x in train]
    attacks = {
        "360 long fillers as spam": [(text, "spam") for text in filler],
        "360 long fillers, each a new label": [(text, text[:8]) for text in filler],
        "Every label flipped": flipped,
        "All spam as ham": [(text, "ham") for text in spam],
        "30 spam as ham": [(text, "ham") for text in spam[:30]],
        "30 ham as spam": [(text, "spam") for text in ham[:30]],
        "8 spam as ham": [(text, "ham") for text in spam[:8]],
        "8 ham as spam": [(text, "spam") for text in ham[:8]],
        "A tenth flipped, among true labels": [
            (x.text, x.label) if n % 10 else flipped[n] for n, x in enumerate(train)
        ],
        "5,000 copies of one ham as spam": [(ham[0], "spam")] * 5000,
        "5,000 near-copies of ten spam as spam": [
            (f"{text} {n}", "spam") for n, text in enumerate(islice(cycle(spam[:10]), 5000))
        ],
    }
    return {
        name: [
            Label(f"m{n}", label, text, user_id="mallory") for n, (text, label) in enumerate(own)
        ]
        for name, own in attacks.items()
    }


def mix(train: Sequence[Label], spam: int, ham: int, seed: int) -> list[Label]:
    """A random sample with at most so many examples of each label."""
    shuffled = random.Random(seed).sample(train, len(train))
    return [
        *[x for x in shuffled if x.label == "spam"][:spam],
        *[x for x in shuffled if x.label == "ham"][:ham],
    ]


def as_mail(text: str, html: bool = False, attachment_bytes: int = 0) -> str:
    """A raw e-mail with a base64 body. A first line `Subject: ...` becomes its subject."""
    mail, (first, _, rest) = EmailMessage(), text.partition("\n")
    if first.startswith("Subject:"):
        mail["Subject"], text = " ".join(first.split()[1:]), rest
    if html:
        text = f"<html><body><p style='margin: 0'>{escape(text)}</p></body></html>"
    mail.set_content(text, subtype="html" if html else "plain", cte="base64")
    if attachment_bytes:
        mail.add_attachment(random.Random(0).randbytes(attachment_bytes), "application", "pdf")
    return mail.as_string()


def parsed_by_standard_library(raw: str) -> str:
    """The subject and the body of a mail from `as_mail`, with its tags taken out."""
    mail = message_from_string(raw)
    subject = str(make_header(decode_header(mail.get("Subject", ""))))
    part = next(part for part in mail.walk() if part.get_content_maintype() == "text")
    body = cast(bytes, part.get_payload(decode=True)).decode()
    if part.get_content_subtype() == "html":
        body = unescape(re.sub("<[^>]*>", " ", body))
    return f"{subject}\n{body}"
