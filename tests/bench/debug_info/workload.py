"""Once told to, keeps many parts of the interpreter busy for the given seconds of CPU time."""

import argparse
import ast
import collections
import inspect
import json
import pickle
import re
import sys
import time

source = inspect.getsource(argparse)
print("ready", flush=True)
input()
end = time.process_time() + float(sys.argv[1])
while time.process_time() < end:
    tree = ast.parse(source)
    compile(tree, "argparse", "exec")
    words = collections.Counter(re.findall(r"\w+", ast.unparse(tree)))
    for _ in range(10):
        sorted(pickle.loads(pickle.dumps(json.loads(json.dumps(words)))).items())
