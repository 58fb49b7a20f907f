"""Timing, peak memory and tables."""

import time
import tracemalloc


def best_times(*calls, seconds=0.4, clock=time.perf_counter):
    """Return each call's best time. They take turns, so that a busy machine hurts all alike."""
    best = [float("inf")] * len(calls)
    deadline, rounds = time.perf_counter() + seconds, 0
    while rounds < 2 or time.perf_counter() < deadline:
        rounds += 1
        for i, call in enumerate(calls):
            spent = 0.0
            while spent < seconds / 10:
                start = clock()
                call()
                elapsed = clock() - start
                best[i], spent = min(best[i], elapsed), spent + elapsed
    return best


def timed(call, clock=time.perf_counter):
    """Return the call's result and its time."""
    start = clock()
    return call(), clock() - start


def peak_megabytes(call):
    """Return the most memory that the call allocates at once, its result included."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def print_table(title, header, rows):
    """Print Markdown, row by row as they come."""
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
