"""A simulator program that gives the replies in its `kwargs`, and notes what it is asked."""

import json
import os
import sys
import time

start = json.loads(sys.stdin.readline())
kwargs, requests = start["kwargs"], [start]
for reply in kwargs["replies"]:
    print("so far so good", file=sys.stderr, flush=True)
    sys.stdout.buffer.write(reply.encode("latin-1"))
    sys.stdout.flush()
    if not (line := sys.stdin.readline()):
        break
    requests.append(json.loads(line))
if "notes" in kwargs:
    with open(kwargs["notes"], "w") as file:  # noqa: PTH123
        json.dump({"requests": requests, "arguments": sys.argv[1:]}, file)
if "signal" in kwargs:
    os.kill(os.getpid(), kwargs["signal"])
time.sleep(kwargs.get("linger", 0))
sys.exit(3)
