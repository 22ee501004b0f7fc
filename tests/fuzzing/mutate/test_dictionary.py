import random
import shutil
import subprocess

import pytest

from midwire import UsageError
from midwire.fuzzing.mutate import dictionary
from midwire.fuzzing.mutate.dictionary import Dictionary, WordSource, read_words
from midwire.fuzzing.mutate.edits import RandomEdits, changed_part

ENTRIES = '# verbs\nXPWD\n\nkw@1 = "a \\"b\\" \\\\x41"\n"\\x00\\xff"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_dictionary_file_in_either_format(tmp_path, encoding, ending):
    (path := tmp_path / "words").write_bytes(ENTRIES.replace("\n", ending).encode(encoding))
    assert read_words([path]) == [b"XPWD", b'a "b" \\x41', b"\x00\xff"]


def test_a_file_without_words_is_refused(tmp_path):
    (tmp_path / "words").write_text("# nothing\n")
    for name, complaint in ("words", "has no words"), ("absent", "cannot read"):
        with pytest.raises(UsageError, match=complaint):
            read_words([tmp_path / name])


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_the_strings_of_an_executable_and_a_script(tmp_path):
    source = 'int puts(const char *); int main() { puts("UNLOCK"); puts("no such room"); }'
    subprocess.run(["cc", "-xc", "-", "-o", tmp_path / "a"], input=source.encode(), check=True)
    (tmp_path / "a.py").write_text("def do_HELP(x): return x == 'sys:/' or x == 0x5AFE")
    words = Dictionary(is_secret=lambda word: word == b"such")
    words.add_program(tmp_path / "a")
    words.add_program(tmp_path / "a.py")
    assert {b"UNLOCK", b"sys:/"} <= set(words.words(WordSource.PROGRAM))
    assert {b"LOCK", b"room", b"HELP"} <= set(words.words()) and 0x5AFE in words.numbers
    assert not {b"such", b"puts"} & set(words.words())


def test_strings_that_a_compiler_has_made_numbers_of(tmp_path, monkeypatch):
    code = b"\xb9DUMP\x31\xc8" + b"\xbaPER\0\x31\xd0" + bytes(40) + b"\x48\xb8ARCHIVE\0\x48\x39\xc1"
    monkeypatch.setattr(dictionary, "elf_sections", lambda _: {b".rodata": b"", b".text": code})
    (tmp_path / "a").write_bytes(code)
    (words := Dictionary()).add_program(tmp_path / "a")
    assert {b"DUMPER", b"ARCHIVE"} <= set(words.words())


def test_a_sanitizers_strings_come_after_the_programs(tmp_path):
    (tmp_path / "a").write_bytes(b"AddressSanitizer\0TIOCMSET\0compiler-rt/lib/a b c.cpp\0LOGIN\0")
    (words := Dictionary()).add_program(tmp_path / "a")
    assert words.words(WordSource.PROGRAM) == [b"LOGIN"] and b"TIOCMSET" in words.words()


def test_the_changed_part_makes_the_edit_again():
    edits, data = RandomEdits(random.Random(1), Dictionary(), [b"GET a 1"]), b"SET key 12"
    for edit in (edits.text, edits.binary) * 500:
        cut, new = changed_part(data, edited := edit(data))
        assert data[: cut.start] + new + data[cut.stop :] == edited
