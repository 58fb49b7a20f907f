"""Metropolis sweeps over the log-eigenvalues of Riemannian Gaussian draws, one chain per lane."""

from __future__ import annotations

from .compiler.jit import In, Out, vector_kernel
from .compiler.lanes import WIDTH, exp, fabs, lanes, where
from .compiler.memory import block, gather, scatter, scratch
from .elementary import TINY, log


@vector_kernel
def sweep(chains: In, uniforms: In, stride: float, sigma: float, beta: int, out: Out) -> None:
    """Fill `out` with `chains` (n, m), each coordinate of which is updated once per sweep.

    `uniforms` (n, sweeps, m, 2) holds a draw for the proposal and one for its acceptance.
    Products of sinh|rᵢ - rⱼ|/2 are taken as products of |e^rᵢ - e^rⱼ|, which need no
    transcendental function per pair.
    """
    n, m = chains.shape
    r, x = scratch(chains, (m,)), scratch(chains, (m,))
    for start in range(0, n, WIDTH):
        rows = block(start, n)
        for i in range(m):
            r[i] = gather(chains, rows, (i,))
            x[i] = exp(r[i])
        for turn in range(uniforms.shape[1]):
            for i in range(m):
                move = stride * (2.0 * gather(uniforms, rows, (turn, i, 0)) - 1.0)
                proposal = exp(r[i] + move)
                repulsion = lanes(1.0)
                for j in range(m):
                    if j != i:
                        repulsion *= (proposal - x[j]) / (x[i] - x[j])
                gain = beta * (log(fabs(repulsion) + TINY) - 0.5 * (m - 1) * move)
                gain -= move * (r[i] + 0.5 * move) * (1 / sigma**2)
                accept = log(1.0 - gather(uniforms, rows, (turn, i, 1))) < gain
                r[i], x[i] = where(accept, r[i] + move, r[i]), where(accept, proposal, x[i])
        for i in range(m):
            scatter(out, rows, (i,), r[i])
