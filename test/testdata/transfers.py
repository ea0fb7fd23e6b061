"""Moves 16 MiB with each blocking call that a stop of the thread would cut short, and counts the short results."""

import fcntl
import os
import socket

SIZE = 16 << 20
PIECE = 1 << 20  # what a pipe can hold
data = bytearray(SIZE)
file = os.memfd_create("data")
os.write(file, data)


def splice(to):
    out, into = os.pipe()
    fcntl.fcntl(into, fcntl.F_SETPIPE_SZ, PIECE)
    for _ in range(SIZE // PIECE):
        os.write(into, data[:PIECE])
        if os.splice(out, to.fileno(), PIECE) < PIECE:
            return 0
    return SIZE


calls = {
    "sendfile": lambda own: os.sendfile(own.fileno(), file, 0, SIZE),
    "splice": splice,
    "recvmsg": lambda own: own.recvmsg_into([data], 0, socket.MSG_WAITALL)[0],
}
for name, call in calls.items():
    short = 0
    for _ in range(20):
        own, other = socket.socketpair()
        if os.fork() == 0:
            own.close()
            try:
                if name == "recvmsg":
                    other.sendall(data)
                while other.recv_into(data):
                    pass
            finally:
                os._exit(0)
        other.close()
        short += call(own) != SIZE
        own.close()
        os.wait()
    print(name, short)
