"""Characters that look alike, mapped to one prototype as in Unicode's skeletons (UTS #39)."""

import re
import unicodedata

from confusable_homoglyphs.confusables import confusables_data

# Unicode names most variants of a letter after it, as in LATIN LETTER SMALL CAPITAL A.
_NAMED_AFTER_LATIN = re.compile(r"(?:.*LATIN|REGIONAL) .*LETTER (?:.* )?([A-Z])")
# What Unicode's table lacks: stand-ins for small capitals. And `l` is `i`, as it looks like `I`.
_CONVENTIONAL = dict(zip("lĸғмпε", "ikfmne", strict=True))


def prototype(character: str) -> str:
    """The plain Latin letter that a lower-case character looks like, or else the character.

    Latin, Greek and Cyrillic letters lose their accents.

    >>> "".join(map(prototype, "ꜰʀéе mοnεу ёж"))
    'free money eж'
    """
    if unicodedata.name(character, "").startswith(("LATIN", "GREEK", "CYRILLIC")):
        character = unicodedata.normalize("NFD", character)[0]
    for candidate in (character, *_homoglyphs(character), *_homoglyphs(character.upper()[0])):
        if letter := _latin_letter(candidate):
            return letter
        if character.isascii():
            break
    return character


def _latin_letter(character: str) -> str | None:
    name = unicodedata.name(character, "").partition(" WITH ")[0]
    if named := _NAMED_AFTER_LATIN.fullmatch(name):
        character = named[1].lower()
    return _CONVENTIONAL.get(character, character if named else None)


def _homoglyphs(character: str) -> list[str]:
    # The table puts direction marks around a right-to-left character.
    found = confusables_data.get(character) or confusables_data.get(f"\u200e{character}\u200e", [])
    glyphs = ([x for x in glyph["c"] if x.isalpha()] for glyph in found)
    return [letters[0] for letters in glyphs if len(letters) == 1]
