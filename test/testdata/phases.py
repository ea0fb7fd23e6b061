"""Spends known times computing, sleeping and in a native library, in a thread and a child too."""

import os
import threading
import time
import zlib


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield 1


class Modèle:
    def __init__(self):
        self.total = 0
        self.计算()

    def 计算(self):
        for _ in spin(0.4):
            for i in range(20000): self.total += i * i  # line of computing


def squares():
    for i in range(1000):
        yield i * i


def consume():
    for _ in spin(0.2):
        for _ in squares():
            pass


def wait_for_data():
    time.sleep(0.4)  # line of sleeping


def pack():
    data = os.urandom(1 << 18)
    for _ in spin(0.4):
        zlib.compress(data)


def helper(stop):
    stop.wait()


def in_child():
    time.sleep(0.3)


def main():
    stop = threading.Event()
    child = os.fork()
    if child == 0:
        in_child()
        os._exit(0)
    threading.Thread(target=helper, args=(stop,)).start()
    Modèle()
    consume()
    wait_for_data()
    pack()
    stop.set()
    os.waitpid(child, 0)


main()
