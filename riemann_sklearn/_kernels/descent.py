"""One step of limited-memory BFGS with Armijo's safeguard, for many centroids at once.

Tangent vectors keep their coordinates from one centre to the next. That is a valid vector
transport, because the frames are orthonormal and vary smoothly.
"""

from __future__ import annotations

import math

from .compiler.jit import In, Out, helper, kernel
from .losses import COINCIDENT_WEIGHT, COST, MASS, STIFFNESS

_SUFFICIENT_DECREASE = 1e-4
_BACKTRACK = 0.3
#: Relative changes of the cost below this may be rounding.
_COST_NOISE = 1e-9


@helper
def _dot(x: In, y: In) -> float:
    product = 0.0
    for i in range(len(x)):
        product += x[i] * y[i]
    return product


@helper
def _combine(x: Out, a: float, b: float, y: In) -> None:
    """Set x to ax + by."""
    for i in range(len(x)):
        x[i] = a * x[i] + b * y[i]


@helper
def _precondition(vector: Out, m: int, sums: In, gain: float) -> None:
    """Divide by the cost's curvature, which is lowest along the identity."""
    along_identity = 0.0
    for i in range(m):
        along_identity += vector[i] / m
    _combine(vector, gain / sums[STIFFNESS], 0.0, vector)
    for i in range(m):
        vector[i] += gain * along_identity * (1 / sums[MASS] - 1 / sums[STIFFNESS])


@helper
def _is_progress(step: In, before: In, after: In) -> bool:
    change, slope = after[COST] - before[COST], _dot(step, before)
    if abs(change) <= _COST_NOISE * before[COST]:
        change = -0.5 * (slope + _dot(step, after))  # Gradients resolve what costs cannot.
    return change <= -_SUFFICIENT_DECREASE * slope


@helper
def _direction(step: Out, m: int, sums: In, history: Out, count: int) -> None:
    """Apply the BFGS inverse Hessian to the pull. History rows end in a spare slot."""
    p, depth = len(step), len(history)
    gain = 1.0
    if count:
        move, change = history[(count - 1) % depth, 0], history[(count - 1) % depth, 1]
        _combine(step, 0.0, 1.0, change)
        _precondition(step, m, sums, 1.0)
        gain = change[p] / _dot(step, change)
    _combine(step, 0.0, 1.0, sums)
    for age in range(min(count, depth)):
        move, change = history[(count - 1 - age) % depth, 0], history[(count - 1 - age) % depth, 1]
        move[p] = _dot(step, move) / change[p]
        _combine(step, 1.0, -move[p], change)
    _precondition(step, m, sums, gain)
    for index in range(max(count - depth, 0), count):
        move, change = history[index % depth, 0], history[index % depth, 1]
        _combine(step, 1.0, move[p] - _dot(step, change) / change[p], move)


@kernel
def advance(
    trial_sums: Out,
    m: int,
    tol: float,
    longest_step: float,
    sums: Out,
    steps: Out,
    history: Out,
    counts: Out,
    active: Out,
    accepted: Out,
) -> None:
    """Judge each trial centre from its `log_sums`, then propose the next step.

    `sums` belong to the last accepted centres, and start with an infinite cost. `history` is
    (problems, depth, 2, p + 1). A problem turns inactive with the step that finishes it.
    """
    p = steps.shape[1]
    for q in range(len(steps)):
        trial, step = trial_sums[q], steps[q]
        is_first = sums[q, COST] == math.inf
        if not active[q]:
            accepted[q] = True
            _combine(step, 0.0, 0.0, step)
            continue
        # Vardi and Zhang: samples at the centre hold back as much pull as they weigh.
        norm = math.sqrt(_dot(trial[:p], trial))
        free_pull = max(norm - trial[COINCIDENT_WEIGHT], 0.0)
        _combine(trial[:p], free_pull / norm if free_pull else 0.0, 0.0, step)
        accepted[q] = is_first or _is_progress(step, sums[q], trial)
        if not accepted[q]:
            counts[q] = 0
            active[q] = _dot(step, step) > (0.01 * tol) ** 2.0  # Else rounding hides any gain.
            _combine(step, _BACKTRACK if active[q] else 0.0, 0.0, step)
            continue
        curvature = _dot(step, sums[q]) - _dot(step, trial)
        if curvature > 1e-8 * _dot(step, step) * trial[MASS]:
            pair = history[q, counts[q] % history.shape[1]]
            for i in range(p):
                pair[0, i], pair[1, i] = step[i], sums[q, i] - trial[i]
            pair[1, p] = curvature
            counts[q] += 1
        else:
            counts[q] = 0
        # The next step will shrink the pull about as the last one did. Allow ten times less.
        last_pull = math.sqrt(_dot(sums[q, :p], sums[q]))
        left = free_pull * min(10 * free_pull / last_pull, 1.0) if counts[q] else free_pull
        for i in range(len(trial)):
            sums[q, i] = trial[i]
        active[q] = left > tol * trial[MASS]
        if free_pull == 0.0:
            _combine(step, 0.0, 0.0, step)
            continue
        # Where the cost is straight or concave, only a growing stride makes headway.
        stride = 2 * math.sqrt(_dot(step, step)) if active[q] and not counts[q] else 0.0
        _direction(step, m, trial, history[q], counts[q])
        length = math.sqrt(_dot(step, step))
        _combine(step, min(max(length, stride), longest_step) / length, 0.0, step)
