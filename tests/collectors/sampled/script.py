import threading
import time
import zlib


def interpreted():
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        sum(range(20000))


def compressing():
    end, data = time.thread_time() + 0.3, bytes(range(256)) * 4000
    while time.thread_time() < end:
        zlib.compress(data)


def größer():
    interpreted()


größer()
(thread := threading.Thread(target=compressing)).start()
thread.join()
