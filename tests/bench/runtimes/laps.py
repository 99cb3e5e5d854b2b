"""For each line of input, does a fixed amount of work, and prints its time in ms."""
import ast
import inspect
import sys
import textwrap
import time

tree = ast.parse(inspect.getsource(textwrap))


def work(depth: int) -> None:
    if depth > 0:
        return work(depth - 1)
    for _ in range(60):
        ast.unparse(tree)


for lap, _ in enumerate(sys.stdin):
    start = time.monotonic()
    work(5)
    print(f"lap {lap}: {1000 * (time.monotonic() - start)}", flush=True)
