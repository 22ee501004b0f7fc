"""Finding the connections that a server sent its client to, in a file that does not mark them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..address import Address
from ..fields.paths import value_at
from ..pipeline.leads import Lead, LeadBook
from ..pipeline.message import Item, Message
from ..pipeline.pipeline import Pipeline
from ..relay.following import followed_fields
from ..relay.named_address import NamedAddress


def with_leads(items: Iterable[Item], pipeline: Pipeline) -> Iterator[Item]:
    """Only ports are compared, since a message may have a name where a pcap has a number."""
    selectors, book = followed_fields(pipeline), LeadBook()
    for item in items:
        connection, server = item.connection, item.connection.server
        if item.kind == "open" and server and not connection.route.lead:
            lead = book.lead_to(Address("", server.port), "")
            connection.route = replace(connection.route, lead=lead)
        elif isinstance(item, Message):
            for part in item.parts or (item,):
                for path in [path for each in selectors for path in each.paths(part)]:
                    if named := NamedAddress.read(value_at(part.view, path)):
                        book.add(
                            Lead(connection.id, connection.lead_count), Address("", named.port)
                        )
                        connection.lead_count += 1
        yield item
