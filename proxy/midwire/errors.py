"""Errors that say whose fault it is: the user's, a peer's or an edit's."""

import os
import traceback
from collections.abc import Iterable
from pathlib import Path

_ENGINE = str(Path(__file__).parent)


class UsageError(Exception):
    """A mistake in a call or a file. The text names the cause and the way out."""


class DecodeError(Exception):
    """Bytes that do not fit their grammar, from `field` at byte `offset` on."""

    expected = b""
    """The bytes that belong at `offset`, if only one value does, as for a checksum."""

    def __init__(self, reason: str, field: str = "", offset: int = 0) -> None:
        super().__init__(reason, field, offset)
        self.reason = reason
        self.field = field
        self.offset = offset

    def __str__(self) -> str:
        place = f"{self.field} at byte" if self.field else "byte"
        return f"{place} {self.offset}: {self.reason}"


class EncodeError(Exception):
    """Fields that their grammar cannot turn into bytes."""


class FramingError(Exception):
    """A stream that cannot be cut into messages any further."""


class TooLarge(FramingError):
    def __init__(self, limit: int) -> None:
        super().__init__(f"a message is larger than {limit:,} bytes (see --max-message-size)")


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that `word` most likely misspells."""
    import difflib

    by_lower_case = {name.lower(): name for name in known}
    found = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[found[0]] if found else None


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of an error message: the nearest right spelling, or else the choices."""
    names = list(dict.fromkeys(known))
    completions = [name for name in names if len(word) > 2 and name.startswith(word.lower())]
    if match := nearest(word, completions, 0) or nearest(word, names):
        return f"did you mean {match!r}?"
    return f"choose from: {', '.join(names)}" if names else "there are none"


def describe_failure(error: BaseException) -> str:
    """An exception on one line, with the innermost place that is the user's own code."""
    plain = isinstance(error, EncodeError | UsageError)
    text = str(error) if plain else f"{type(error).__name__}: {error}"
    frames = traceback.walk_tb(error.__traceback__)
    places = [(frame.f_code.co_filename, line) for frame, line in frames]
    if isinstance(error, SyntaxError) and error.filename:
        text = f"{type(error).__name__}: {error.msg}"
        places.append((error.filename, error.lineno or 1))
    libraries = (_ENGINE, str(Path(traceback.__file__).parent), "<")
    for file, line in reversed(places):
        if not file.startswith(libraries) and "site-packages" not in file:
            return f"{text} ({Path(file).name}, line {line})"
    return text


def explain(error: Exception) -> str:
    """An error of the network or of a file, in a few plain words."""
    if hasattr(error, "library"):  # an SSLError; importing `ssl` to ask would load OpenSSL
        return _explain_tls(error)
    if isinstance(error, OSError) and error.errno:
        return (os.strerror(error.errno) if error.errno > 0 else str(error.strerror)).lower()
    return str(error)


def _explain_tls(error: Exception) -> str:
    if cause := getattr(error, "verify_message", None):
        return f"its certificate is not trusted: {cause} (see --upstream-ca)"
    reason = getattr(error, "reason", None) or str(error)
    if reason.endswith("CERTIFICATE_REQUIRED"):
        return "TLS failed: it asks for a client certificate (see --upstream-cert)"
    if reason in ("WRONG_VERSION_NUMBER", "HTTP_REQUEST"):
        return "TLS failed: the other side does not speak it"
    return f"TLS failed: {reason.lower().replace('_', ' ')}"
