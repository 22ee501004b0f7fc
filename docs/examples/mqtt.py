"""MQTT 3.1.1, all fourteen packets.

https://docs.oasis-open.org/mqtt/mqtt/v3.1.1/mqtt-v3.1.1.html

The file holds only structs: midwire finds the outermost one, cuts the stream by its length, names
each message after the Enum, and hides the field called `password`.
"""

from construct import (
    BitsInteger,
    BitStruct,
    Byte,
    Enum,
    Flag,
    GreedyBytes,
    GreedyRange,
    If,
    Int16ub,
    Nibble,
    OneOf,
    Padding,
    PascalString,
    Prefixed,
    Struct,
    Switch,
    VarInt,
    this,
)  # fmt: skip

Text = PascalString(Int16ub, "utf8")
Data = Prefixed(Int16ub, GreedyBytes)
Id = "id" / Int16ub
Qos = OneOf(BitsInteger(2), range(3))

Connect = Struct(
    "protocol" / Text,
    "level" / Byte * "4 for version 3.1.1",
    "flags" / BitStruct(
        "username" / Flag,
        "password" / Flag,
        "will_retain" / Flag,
        "will_qos" / Qos,
        "will" / Flag,
        "clean_session" / Flag,
        Padding(1),
    ),
    "keep_alive" / Int16ub * "Seconds",
    "client_id" / Text,
    "will" / If(this.flags.will, Struct("topic" / Text, "payload" / Data)),
    "username" / If(this.flags.username, Text),
    "password" / If(this.flags.password, Data),
)  # fmt: skip

Connack = Struct(
    "session_present" / Flag,
    "code" / Enum(
        Byte, accepted=0, bad_version=1, bad_client_id=2, unavailable=3, bad_login=4, forbidden=5
    ),
)  # fmt: skip

Publish = Struct("topic" / Text, "id" / If(this._.header.qos, Int16ub), "payload" / GreedyBytes)
Subscribe = Struct(Id, "filters" / GreedyRange(Struct("topic" / Text, "qos" / Byte)))
Suback = Struct(Id, "granted" / GreedyRange(Enum(Byte, qos0=0, qos1=1, qos2=2, failure=0x80)))
Unsubscribe = Struct(Id, "topics" / GreedyRange(Text))

Packet = Struct(
    "header" / BitStruct(
        "type" / Enum(
            Nibble, connect=1, connack=2, publish=3, puback=4, pubrec=5, pubrel=6, pubcomp=7,
            subscribe=8, suback=9, unsubscribe=10, unsuback=11, pingreq=12, pingresp=13,
            disconnect=14,
        ),
        "dup" / Flag,
        "qos" / Qos,
        "retain" / Flag,
    ),
    "body" / Prefixed(VarInt, Switch(this.header.type, {
        "connect": Connect,
        "connack": Connack,
        "publish": Publish,
        "subscribe": Subscribe,
        "suback": Suback,
        "unsubscribe": Unsubscribe,
        **dict.fromkeys(["puback", "pubrec", "pubrel", "pubcomp", "unsuback"], Struct(Id)),
    })),
)  # fmt: skip
