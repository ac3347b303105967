import email
import email.policy
import encodings
from email.message import EmailMessage

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.classify.features.formats import readable
from palate.classify.features.mail import MAX_PARTS, mail_identity, read_mail, slimmed_mail
from palate.classify.features.markup import MAX_CHARACTERS, read_html
from palate.records import Label, Message

BODY = "Grüße! Claim your prize at https://www.Shop.example/a?b=c"


def mail(body=BODY, attachment=b"", **content):
    message = EmailMessage()
    message["From"], message["Subject"] = "Zoë <Deals@Shop.example>", "Für dich"
    message["Message-ID"], message["Date"] = "<1@shop.example>", "Thu, 01 Jan 1970 02:00:00 +0100"
    message.set_content(body, **content)
    if attachment:
        message.add_attachment(attachment, "application", "pdf", filename="Büro.PDF")
    return message


@pytest.mark.parametrize("subtype", ["plain", "html"])
@pytest.mark.parametrize("cte", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize("charset", ["utf-8", "latin-1"])
@pytest.mark.parametrize("policy", [email.policy.default, email.policy.SMTP])
def test_a_mail_reads_the_same_in_any_encoding_and_once_slimmed(subtype, cte, charset, policy):
    message = mail(attachment=b"x" * 50_000, subtype=subtype, cte=cte, charset=charset)
    raw = message.as_bytes(policy=policy)
    fields = {
        "sender": "deals@shop.example",
        "sender_domain": "shop.example",
        "subject": "Für dich",
        "link_hosts": ["shop.example"],
        "attachment_types": ["application/pdf", ".pdf"],
    }
    assert read_mail(raw.decode(errors="surrogateescape")) == (f"Für dich\n{BODY}", fields)
    assert read_mail(slimmed_mail(raw, 1000)) == (f"Für dich\n{BODY}", fields)
    assert mail_identity(raw) == ("1@shop.example", 3600)


def test_only_the_alternative_that_is_shown_is_read():
    message = mail("lunch at noon")
    message.add_alternative("<p>win</p>", subtype="html")
    assert read_mail(message.as_string())[0] == "Für dich\nwin"


def test_a_decoy_after_the_html_is_not_read():
    message = mail("<p>win</p>", subtype="html")
    message.add_alternative("lunch at noon")
    assert read_mail(message.as_string())[0] == "Für dich\nwin"


@pytest.mark.parametrize("line_end", ["\r", "\r\n"])
def test_any_line_ends_are_read(line_end):
    raw = mail(cte="base64").as_string()
    assert read_mail(raw.replace("\n", line_end)) == read_mail(raw)


def test_unknown_character_sets_are_not_remembered():
    def read(n):
        read_mail(f"Subject: =?s{n}?q?a?=\nContent-Type: text/plain; charset=c{n}\n\nx")
        read_mail(f"Content-Type: text/plain; charset*=d{n}''utf{'-' * n}8\n\nx")
        read_mail(f"Content-Type: image/png; name*=e{n}''a.png\n\nx")

    read(1)
    before = len(encodings._cache)
    for n in range(2, 30):
        read(n)
    assert len(encodings._cache) == before


def test_depth_and_parts_are_limited_and_deep_words_are_still_read():
    opening = "Content-Type: multipart/mixed; boundary=b{0}\n\n--b{0}\n"
    assert read_mail("".join(map(opening.format, range(5000))) + "\nprize")[0].endswith("prize")
    wide = opening.format(0) + "\nword\n--b0\n" * 5000
    assert read_mail(wide)[0].split() == ["word"] * 5000
    empty_first = opening.format(0) + "\n--b0\n" * MAX_PARTS + "\nprize"
    assert read_mail(empty_first)[0] == "prize"


@pytest.mark.parametrize("format", ["html", "email"])
def test_size_is_limited(format):
    assert len(readable("x" * (MAX_CHARACTERS + 9), None, format)[0]) == MAX_CHARACTERS


PIECES = [
    *("Content-Type: multipart/mixed; boundary=b\n", "Content-Type: message/rfc822\n", "--b\n"),
    *("Content-Type: text/html; charset", "=utf-16", "*=x''%ff", "*0*=", "=hex", "=\x00", "\n"),
    *("Content-Transfer-Encoding: base64\n", "Content-Transfer-Encoding: quoted-printable\n"),
    *("Subject: ", "From: ", "Date: ", "=?utf-8?b?", "=?x?q?", "?=", "(", '"', "é", "\udcff", "Q"),
    *("<a href=", ">", "&#xd800;", "&#99999999999;", "\\ud800", "1 Jan 99999999999 0:0 +9999"),
    *("&#", "&#x", "0" * 5000, "9" * 5000, "<!--", "<p hidden>", "</p>", "<style>", "<", "\r"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_no_mail_raises_an_error_and_a_slimmed_one_fits(text):
    raw = text.encode(errors="surrogateescape")
    orjson.dumps([read_mail(text), mail_identity(raw), read_html(raw.decode(errors="replace"))])
    assert len(orjson.dumps(slimmed_mail(raw, 300))) <= 300


@pytest.mark.parametrize(
    ("html", "words"),
    [
        ("fr<b></b>e<!-- lunch -->e<br>cash", "free cash"),
        ("<style>p {}</style><script>lunch()</script>a &lt; b &#x41;", "a < b A"),
        ('<div style="display: none">lunch<div>at</div>noon</div>cash', "cash"),
        ("<p hidden>lunch<p>cash", "lunch cash"),
        ('<a title="a > b">cash</a> 1 < 2', "cash 1 < 2"),
    ],
)
def test_html_is_read_as_a_browser_shows_it(html, words):
    assert read_html(html)[0].split() == words.split()


@pytest.mark.parametrize(
    "html",
    [
        "<!-->pills<!-- -->",
        "<!-- --!>pills<!-- -->",
        "<style-x>pills</style>",
        '<img alt="<!--">pills<!-- -->',
        '<a href=x=">pills<b c=">',
        "<textarea><!--</textarea> pills<!-- -->",
        '<p title="display:none">pills</p>',
        '<p title="a hidden b">pills</p>',
        '<p style="display:none;display:block">pills</p>',
        "<p style=\"content:';display:none;'\">pills</p>",
        '<p style="visibility:hidden"><b style="visibility:visible">pills</b></p>',
        "<p hidden><p>pills</p></p>",
        "<div><span hidden></div>pills</span>",
        "<td hidden>pills</td>",
        f"&#{'0' * 5000}; pills &#{'9' * 5000};",
    ],
    ids=lambda html: html[:40],
)
def test_no_markup_hides_text_that_a_browser_shows(html):
    assert "pills" in read_html(html)[0]


def test_given_fields_replace_those_in_the_mail():
    assert readable(mail().as_string(), {"sender": "ann"}, "email")[1]["sender"] == "ann"


def test_raw_mail_is_learned_and_tagged_as_if_parsed_first(taught, public):
    sms = public("sms")[:200]
    raws = [mail(x.text, b"data", cte="base64").as_string() for x in sms]
    raw = taught([Label(n, sms[n].label, raws[n], format="email") for n in range(150)])
    parsed = taught([Label(n, sms[n].label, *read_mail(raws[n])) for n in range(150)])
    tags = raw.tag([Message(n, raws[n], format="email") for n in range(150, 200)])
    assert tags == parsed.tag([Message(n, *read_mail(raws[n])) for n in range(150, 200)])
    assert sum(tag.label != x.label for tag, x in zip(tags, sms[150:], strict=True)) <= 2
