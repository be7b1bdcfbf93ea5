"""Models for commands in a new process, which unpickles them sooner from a module that imports little."""

import os
import time


def stall(rows):
    print("predicting", flush=True)
    time.sleep(600)


def chatter(rows):
    print("from Python")
    os.write(1, b"from native code\n")
    return rows["age"]
