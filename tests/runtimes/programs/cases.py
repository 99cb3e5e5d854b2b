"""Workloads whose true stacks are known. The first argument names one."""
import ctypes
import os
import sys
import threading
import time
from typing import Any, Callable, Dict, Iterator


def spin(count: int) -> int:
    total = 0
    for i in range(count):
        total += i
    return total


def left_inner(count: int) -> int:
    return spin(count)  # left line


def left() -> None:
    left_inner(20)


def right_key(count: int) -> int:
    return spin(count)


def right() -> None:
    sorted((10, 10), key=right_key)


def produce() -> Iterator[int]:
    yield spin(10)
    yield spin(10)


class Basket:
    def __init__(self) -> None:
        self.total = sum(produce())


def alternate() -> None:
    """Callers change every microsecond or two: in Python, through C, and through a generator."""
    while True:
        left()
        right()
        Basket()


def leaf0() -> None:
    spin(3000)


def leaf1() -> None:
    spin(3000)


def leaf2() -> None:
    spin(3000)


def churn() -> None:
    """Each function lives for a moment, at the address of the one before. madeN calls leafN."""
    while True:
        for n in range(3):
            scope: Dict[str, Any] = {"leaf": globals()[f"leaf{n}"]}
            exec(compile(f"def made{n}():\n leaf()\nmade{n}()", f"<text {n}>", "exec"), scope)
            scope.clear()


def descend(depth: int) -> None:
    if depth > 0:
        descend(depth - 1)
    else:
        alternate()


def deep() -> None:
    descend(int(sys.argv[2]))


def größe_测试() -> None:
    spin(1000)


def unicode() -> None:
    while True:
        größe_测试()


def nap() -> None:
    time.sleep(1000)  # nap line


def threads() -> None:
    """One thread sleeps, and two take turns with the GIL."""
    for work in (nap, alternate):
        threading.Thread(target=work, daemon=True).start()
    alternate()


def keep(libc: ctypes.CDLL, size: int) -> None:
    ctypes.memset(libc.malloc(size), 1, size)


def leak() -> None:
    """Through the C library, since without the GIL Python's own objects do not come from there."""
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    for _ in range(2000):
        keep(libc, 50_000)
        time.sleep(0.001)
        bytes(50_000)
    nap()


def brief_child() -> None:
    spin(200_000)


def forks() -> None:
    """Each child has ended before profd hears of it."""
    while True:
        if os.fork() == 0:
            brief_child()
            os._exit(0)
        os.wait()


def again() -> None:
    os.execv(sys.executable, [sys.executable, sys.argv[0], "alternate", "at once"])


workload: Callable[[], None] = globals()[sys.argv[1]]
if sys.argv[-1] != "at once":
    print("ready", flush=True)
    sys.stdin.readline()
workload()
