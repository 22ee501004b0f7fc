"""SMTP (RFC 5321), with STARTTLS and AUTH."""

from construct import Optional, Select, Switch, this

from midwire.grammar import Delimiter, Secret, define
from midwire.grammar.text import Name, Rest, Word, Words


class Status(Word):
    pattern = "[0-9]{3}"


Ehlo = Words(("EHLO", "HELO"), "domain" / Name())
Auth = Words("AUTH", "mechanism" / Name(), "response" / Optional(Secret(Name())))
Mail = Words("MAIL", "sender" / Rest())
Rcpt = Words("RCPT", "recipient" / Rest())
Starttls, Data, Quit = Words("STARTTLS"), Words("DATA"), Words("QUIT")
Command = Words("text" / Rest())
EndOfMail, Line = Words("."), Words("text" / Rest())
Response = Words("response" / Secret(Rest()))
Reply = Words("code" / Status(), "text" / Optional(Rest()))
Continued = Words("text" / Rest())  # 250-SIZE 1000

Commands = Select(Ehlo, Auth, Mail, Rcpt, Starttls, Data, Quit, Command)
Phases = {"commands": Commands, "354": Select(EndOfMail, Line), "334": Select(Response)}

protocol = define(
    client=Switch(this._params.phase, Phases),
    server=[Reply, Continued],
    framing=Delimiter(b"\r\n"),
    state={"phase": "commands"},
)


@protocol.after("reply")
def prompt(state, fields):
    state["phase"] = fields["code"] if fields["code"] in Phases else "commands"
