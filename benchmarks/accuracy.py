"""Our accuracy on every real data set, beside the best peer under the same protocol."""

import argparse
import importlib
import warnings
from pathlib import Path

from threadpoolctl import threadpool_limits

import riemann_sklearn as rs

from .timing import print_table

#: Each job's title, and the module whose ``accuracy(data)`` yields its rows.
JOBS = {
    "textures": "Textures",
    "defects": "Defects",
    "scenes": "Maps",
    "change": "Change",
    "eeg": "EEG",
}


def rows(module, data):
    for name, protocol, ours, peer, theirs in module.accuracy(data):
        yield [name, protocol, f"{ours:.1f}", f"{theirs:.1f}", peer]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    parser.add_argument("--only", choices=JOBS, nargs="+", default=list(JOBS))
    options = parser.parse_args()
    warnings.simplefilter("ignore", rs.UnfamiliarWarning)
    with threadpool_limits(1):
        for job in options.only:
            found = rows(importlib.import_module(f"{__package__}.{job}"), options.data)
            print_table(JOBS[job], ["Data", "Protocol", "Ours", "Peer", "The best peer"], found)


if __name__ == "__main__":
    main()
