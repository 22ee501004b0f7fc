import pytest

from midwire.fuzzing.generate.slots import word_spans


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"MOVE -5 0x1f", [b"MOVE", b"-5", b"0x1f"]),
        (b"size=80x24", [b"size", b"size=80x24", b"80", b"80x24", b"24"]),
        (b"#ff00aa", [b"#ff00aa", b"ff00aa"]),
    ],
)
def test_the_places_of_a_text(text, words):
    assert [text[start:end] for start, end in word_spans(text)] == words
