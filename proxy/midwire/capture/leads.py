"""Finding the connections that a server sent its client to, in a file that does not mark them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from weakref import WeakSet

from ..address import Address
from ..fields.paths import value_at
from ..grammar import HttpHead
from ..pipeline.connection import Connection
from ..pipeline.leads import Lead, LeadBook
from ..pipeline.message import Item, Message
from ..pipeline.pipeline import Pipeline
from ..relay.following import followed_fields
from ..relay.named_address import NamedAddress


def with_leads(items: Iterable[Item], pipeline: Pipeline) -> Iterator[Item]:
    """Only ports are compared, since a message may have a name where a pcap has a number."""
    selectors, book = followed_fields(pipeline), LeadBook()
    guessed: WeakSet[Connection] = WeakSet()
    for item in items:
        connection, server = item.connection, item.connection.server
        if item.kind == "open" and server and not connection.route.lead:
            lead = book.lead_to(Address("", server.port), "")
            connection.route = replace(connection.route, lead=lead)
            if lead:
                guessed.add(connection)
        elif item.kind == "request" and server and connection in guessed:
            guessed.remove(connection)  # of several URLs with one port, its path tells which
            lead = book.lead_to(Address("", server.port), HttpHead.of(item.data).target)
            connection.route = replace(connection.route, lead=lead)
        elif isinstance(item, Message):
            for part in item.parts or (item,):
                for path in [path for each in selectors for path in each.paths(part)]:
                    if named := NamedAddress.read(value_at(part.view, path)):
                        target = named.leads_to(Address("", 0)).target
                        lead = Lead(connection.id, connection.lead_count)
                        book.add(lead, Address("", named.port, target=target))
                        connection.lead_count += 1
        yield item
