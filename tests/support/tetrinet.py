"""TetriNET messages that several tests send."""

BLOCKS = "1" * 15 + "2" * 15 + "3" * 14 + "4" * 14 + "5" * 14 + "6" * 14 + "7" * 14
SPECIALS = "1" * 32 + "2" * 18 + "3" + "4" * 11 + "5" * 3 + "6" * 14 + "7" + "8" * 6 + "9" * 14
LOGIN = b"00429F23A03C973C85D07BD8CD19BD10469D85819AFD09\xff"


def newgame(level=1, *, word="newgame", blocks=BLOCKS, gap=" ", tail="1 1"):
    return f"{word} 0 {level} 2 1 1 1 18 {blocks}{gap}{SPECIALS} {tail}\xff".encode("latin-1")


def chat(text, player=1):
    return f"pline {player} {text}\xff".encode("latin-1")
