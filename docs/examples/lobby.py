"""A lobby that hands out a second port, and the match that is played there."""

from midwire.grammar import Delimiter, define
from midwire.grammar.text import Decimal, Rest, Words

# In the lobby
Join = Words("JOIN", "name" / Rest())
Match = Words("MATCH", "port" / Decimal(1, 65535))

# On the port that `match` names
Ready = Words("READY", "lives" / Decimal(1, 99))
Hit = Words("HIT", "damage" / Decimal(0, 99))
Left = Words("LEFT", "lives" / Decimal(0, 99))

protocol = define([Join, Match, Ready, Hit, Left], framing=Delimiter(b"\n"))
