"""From a file's bytes to its text."""

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_OTHERS = ("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932", "iso2022_jp_2")


def encoding_of(content: bytes, stated: str | None = None) -> str:
    """The form of Unicode that the bytes are in. If they are in none, the `stated` encoding, or else a guess."""
    import chardet

    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_UNICODE + _OTHERS)
    guess = found["encoding"] or "cp1252"  # None for bytes that are no text
    return guess if is_unicode(guess) else stated or guess


def is_unicode(encoding: str) -> bool:
    return encoding.lower() in _UNICODE
