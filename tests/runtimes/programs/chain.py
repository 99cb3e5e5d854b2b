"""Spends its time in outer > Cart.middle > leaf, or with "fork", has a child do so."""
import os
import sys


def leaf(n: int) -> int:
    total = 0
    for i in range(n):
        total = (total * 31 + i) & 0xFFFF
    return total


class Cart:
    def middle(self, n: int) -> int:
        return leaf(n) + 1


def outer(n: int) -> int:
    return Cart().middle(n) + 1


outer(1)
print("ready", flush=True)
if sys.stdin.readline() == "fork\n" and os.fork() != 0:
    os.wait()
while True:
    outer(int(sys.argv[1]))
