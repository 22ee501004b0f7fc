"""Makes one move, and prints what game_server.py says of it: game_client.py PORT"""

import socket
import sys

import grpc

game = grpc.protos("game.proto")
move = game.Move(speed=3, gait="RUN", to=game.Point(x=-3, y=4))
packet = game.Packet(seq=1, move=move).SerializeToString()

with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
    server.sendall(len(packet).to_bytes(2) + packet)
    answers = server.makefile("rb")
    print(game.Packet.FromString(answers.read(int.from_bytes(answers.read(2)))).chat.text)
