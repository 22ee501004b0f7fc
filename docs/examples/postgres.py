"""PostgreSQL's protocol 3.0: start-up, TLS and simple queries."""

import construct as c
from construct import Bytes, GreedyBytes, Int16ub, Int32sb, Int32ub, Select, Struct, Switch, this

from midwire.grammar import Secret, define


def sized(body):
    return c.Prefixed(Int32ub, body, includelength=True)


def typed(cases):
    return Struct("type" / Bytes(1), "body" / sized(Switch(this.type, cases, default=Other)))


Text, Other = c.CString("utf8"), Struct("data" / GreedyBytes)
SslRequest = Struct(c.Const(8, Int32ub), "code" / Int32ub)
SslAnswer = Struct("answer" / Bytes(1))
Startup = sized(Struct("version" / Int32ub, "parameters" / c.GreedyRange(Text)))
Query, Terminate, Password = Struct("sql" / Text), Struct(), Struct("data" / Secret(GreedyBytes))
Auth = Struct("method" / Int32ub, "data" / Secret(GreedyBytes))
Setting, Key = Struct("name" / Text, "value" / Text), Struct("pid" / Int32ub, "secret" / Bytes(4))
Ready, Complete = Struct("status" / Bytes(1)), Struct("tag" / Text)
Columns = Struct("columns" / c.PrefixedArray(Int16ub, Struct("name" / Text, "format" / Bytes(18))))
Cell = Struct("size" / Int32sb, "value" / c.If(this.size >= 0, Bytes(this.size)))
Row, Error = Struct("cells" / c.PrefixedArray(Int16ub, Cell)), Struct("parts" / c.GreedyRange(Text))

Request = typed({b"Q": Query, b"p": Password, b"X": Terminate})
results = {b"T": Columns, b"D": Row, b"C": Complete, b"E": Error}
Response = typed({b"R": Auth, b"S": Setting, b"K": Key, b"Z": Ready, **results})

protocol = define(
    client=Switch(this._params.started, {False: Select(SslRequest, Startup), True: Request}),
    server=Switch(this._params.started, {False: Select(SslAnswer), True: Response}),
    state={"started": False},
)
protocol.after("startup")(lambda state, fields: state.update(started=True))
