"""DNS over UDP.

https://www.rfc-editor.org/rfc/rfc1035#section-4
"""

from ipaddress import ip_address

from construct import (
    BitsInteger,
    BitStruct,
    Byte,
    Bytes,
    Construct,
    Enum,
    ExprAdapter,
    Flag,
    GreedyBytes,
    GreedyRange,
    Int16ub,
    Int32ub,
    Nibble,
    Prefixed,
    Struct,
    Switch,
    this,
)  # fmt: skip

from midwire.grammar import Datagram, define

HEADER_SIZE = 12
POINTER = 0xC000
Label = Prefixed(Byte, GreedyBytes)


class DomainName(Construct):
    """Labels, each after its length. They end in a zero, or in a pointer to earlier labels."""

    def _parse(self, stream, context, path):
        labels = []
        while size := Byte.parse_stream(stream):
            if size >= POINTER >> 8:
                target, here = (size << 8 | Byte.parse_stream(stream)) - POINTER, stream.tell()
                stream.seek(target)
                labels.append(self._parse(stream, context, path))
                stream.seek(here)
                break
            labels.append(Bytes(size).parse_stream(stream).decode("latin-1"))
        return ".".join(labels)

    def _build(self, name, stream, context, path):
        labels = [Label.build(label.encode("latin-1")) for label in name.split(".") if label]
        for index, label in enumerate(labels):
            earlier = stream.getvalue().find(b"".join(labels[index:]) + b"\0", HEADER_SIZE, 0x4000)
            if earlier >= 0:
                stream.write(Int16ub.build(POINTER | earlier))
                return name
            stream.write(label)
        stream.write(b"\0")
        return name


def address(size):
    return ExprAdapter(Bytes(size), lambda data, _: ip_address(data), lambda ip, _: ip.packed)


Name = DomainName()
Type = Enum(Int16ub, A=1, NS=2, CNAME=5, SOA=6, PTR=12, MX=15, TXT=16, AAAA=28, OPT=41)
Soa = Struct("primary" / Name, "mailbox" / Name, "serial" / Int32ub, "timers" / Int32ub[4])

Question = Struct("name" / Name, "type" / Type, "class" / Int16ub)
Record = Question + Struct(
    "ttl" / Int32ub,
    "data" / Prefixed(Int16ub, Switch(this.type, {
        "A": address(4),
        "AAAA": address(16),
        "MX": Struct("preference" / Int16ub, "exchange" / Name),
        "SOA": Soa,
        "TXT": GreedyRange(Label),
        **dict.fromkeys(["NS", "CNAME", "PTR"], Name),
    }, default=GreedyBytes)),
)  # fmt: skip

Message = Struct(
    "id" / Int16ub,
    "flags" / BitStruct(
        "response" / Flag,
        "opcode" / Nibble,
        "authoritative" / Flag,
        "truncated" / Flag,
        "recursion_desired" / Flag,
        "recursion_available" / Flag,
        "other" / BitsInteger(3),
        "code" / Enum(Nibble, ok=0, bad_format=1, failure=2, no_name=3, unsupported=4, refused=5),
    ),
    "question_count" / Int16ub,
    "answer_count" / Int16ub,
    "authority_count" / Int16ub,
    "additional_count" / Int16ub,
    "questions" / Question[this.question_count],
    "answers" / Record[this.answer_count],
    "authority" / Record[this.authority_count],
    "additional" / Record[this.additional_count],
)  # fmt: skip

protocol = define(client={"query": Message}, server={"response": Message}, framing=Datagram())
