"""Keeps its byte arrays, and drops ten times as much in strings."""

import sys

kept = []
print("ready", flush=True)
sys.stdin.readline()
for size in [200_000] * 500:
    kept.append(bytearray(size))
    dropped = "x" * (10 * size)
print("served", flush=True)
sys.stdin.readline()
