"""Reading a shell example. No shell runs it, since pages also show commands such as `mount`."""

import re
import shlex
from dataclasses import dataclass, field

_EXPANSION = re.compile(r"\$\(\(.*?\)\)|\$\{\{.*?\}\}|\$\{.*?\}|\$\(nproc\)|\$[A-Z_]{2,}|\{\}")


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    is_piped_to: bool = False
    input_file: str = ""
    output_file: str = ""


def transcript(block):
    """Each command line, with the output that is shown below it."""
    lines = re.sub(r"\\\n(> )?", " ", block.code).splitlines()
    if block.language != "console":
        return [(line, []) for line in lines]
    entries = []
    for line in lines:
        if line.startswith("$ "):
            entries.append((line[2:], []))
        else:
            assert entries, "a console block starts with `$ `; bare output is ```text"
            entries[-1][1].append(line)
    return entries


def commands(line):
    """The simple commands of one line. A variable, such as a shard's number, stands for 1."""
    lexer = shlex.shlex(_EXPANSION.sub("1", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    found = [Command()]
    for word in lexer:
        if word in ("|", "&&", "||", ";", "&"):
            found.append(Command(is_piped_to=word == "|"))
        elif word == "<":
            found[-1].input_file = next(lexer)
        elif word in (">", ">>", ">&"):
            target = next(lexer)
            if found[-1].words[-1:] == ["2"]:
                found[-1].words.pop()
            else:
                found[-1].output_file = target
        else:
            found[-1].words.append(word)
    return [command for command in found if command.words]


def midwire_arguments(words):
    """What follows `midwire`, also behind a path, a variable or a launcher such as `parallel`."""
    for place, word in enumerate(words[:-1]):
        is_launched = words[0] in ("parallel", "timeout", "time", "exec") or "=" in words[0]
        if word.rpartition("/")[2] == "midwire" and (not place or is_launched):
            return words[place + 1 :]
    return None
