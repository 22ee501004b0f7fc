"""Runs Construct trees, for the sake of spans and exact edits.

The obvious way to edit a message is `build(edited(parse(data)))`. It fails, because `parse` forgets
where each field lay and how it was spelled: a `Flag` of 7 comes back as 1, padding as zeros, an
overlong `VarInt` shorter, and trailing bytes not at all. `build` also leaves a plain length field
stale, and cannot be told to send a false one. And neither can wait for more of a stream.

So `translate` makes a node of each construct. A node reads bytes into a match, which remembers its
place, and writes a value in the light of the old match. The rules:

1. Construct is the authority. A message decodes where `parse` succeeds, to the same values.
2. What is not known is run by Construct: adapters, expressions, and any class or subclass that
   reads or builds in a way of its own (`foreign`).
3. A value that did not change keeps its bytes, and so does whatever no field reads.
4. Lengths, counts and checksums follow an edit (`derived`, `writer`), unless a value is forced.
5. Unless forced, what was built is decoded again, and refused if it says anything else (`verify`).
6. In a stream, a reading asks for more bytes only while they could still make it fit (`streaming`).
7. Work is linear in the message, or is counted against a limit (`reader`).
8. Construct's own form of a value is made only where a function may look at it (`lookups`).
   Elsewhere, fields of a fixed size are cut apart together (`layouts`).

Rule 1 gives way where a proxy must be kinder or safer than `parse`:

- A value outside a `OneOf` decodes, unless that would change the choice of an alternative.
- A terminator that is not all zeros is found at any offset, and not only at multiples of its size.
- A seek may leave the `Prefixed` or `FixedSized` that it is in, backwards, as DNS names do.
- A `GreedyRange` ends with the bytes, though its element would match nothing for ever.
- Lazy and compiled constructs are read at once, and with all of their checks.
- A message past a limit on depth, inflation or steps does not decode.
"""
