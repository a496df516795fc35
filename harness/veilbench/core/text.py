"""From a file's bytes to its text."""

import re

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_OTHERS = ("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932", "iso2022_jp_2")


def encoding_of(content: bytes, stated: str | None = None) -> str:
    """The form of Unicode that the bytes are in. If they are in none, the `stated` encoding, or else a guess."""
    import chardet

    # Given a whole table, chardet takes "año" for Polish, and one "José" in many rows for Russian. So it gets only the
    # words in doubt, unless NUL or ESC bytes show an encoding whose words cannot be cut out.
    if not re.search(rb"[\0\x1b]", content):
        content = b" ".join(
            word for word in sorted(set(re.findall(rb"[@-~\x80-\xff]+", content))) if not word.isascii()
        )
    guess = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_UNICODE + _OTHERS)["encoding"]
    return guess if guess and is_unicode(guess) else stated or guess or "cp1252"


def is_unicode(encoding: str) -> bool:
    return encoding.lower().startswith("utf")
