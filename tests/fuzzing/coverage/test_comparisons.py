import struct

import pytest

from midwire.fuzzing.coverage.comparisons import UnknownLayout, read_comparisons


def test_the_short_headers_of_later_releases_are_refused():
    log = bytearray(1 << 20)
    for place in range(0, 65536, 1001):
        struct.pack_into("=H", log, 2 * place, 1 + place % 40 | 3 << 6 | 1 << 12)
    with pytest.raises(UnknownLayout):
        read_comparisons(memoryview(log))


def test_an_empty_log_has_no_comparisons():
    assert read_comparisons(memoryview(bytes(1 << 20))) == []
