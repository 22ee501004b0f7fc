"""A protobuf service on Google's runtime, which comments on each move: game_server.py PORT"""

import socketserver
import sys

import grpc

game = grpc.protos("game.proto")  # only compiles the schema; the service is not gRPC
SPEED_LIMIT = 5


class Referee(socketserver.StreamRequestHandler):
    def handle(self):
        while size := self.rfile.read(2):
            packet = game.Packet.FromString(self.rfile.read(int.from_bytes(size)))
            text = "too fast" if packet.move.speed > SPEED_LIMIT else "ok"
            answer = game.Packet(seq=packet.seq, chat=game.Chat(text=text)).SerializeToString()
            self.wfile.write(len(answer).to_bytes(2) + answer)


socketserver.TCPServer.allow_reuse_address = True
socketserver.TCPServer(("127.0.0.1", int(sys.argv[1])), Referee).serve_forever()
