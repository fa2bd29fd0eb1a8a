"""The subprocess of a `Worker`. It runs in a peer's environment, so it must not import pace_core."""

import os
import pickle
import sys
from importlib import import_module

# Arrays pickled with this protocol are portable between NumPy 1.26 and NumPy 2.
PICKLE_PROTOCOL = 4


def main() -> None:
    # Libraries write to standard output, so redirect it to standard error and respond on a duplicate.
    responses = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests = sys.stdin.buffer
    tracker = import_module(f"bench.peers.trackers.{sys.argv[1]}").Tracker(**pickle.load(requests))
    response = None
    while True:
        pickle.dump(response, responses, PICKLE_PROTOCOL)
        responses.flush()
        method, arguments = pickle.load(requests)
        response = getattr(tracker, method)(*arguments)


if __name__ == "__main__":
    main()
