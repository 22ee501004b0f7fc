"""The listening server, and the loop that carries each direction of a connection."""
