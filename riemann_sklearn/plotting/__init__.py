"""Pictures of subbands, BIC curves, 2 x 2 matrices and radar scenes.

This package needs matplotlib, which the ``plot`` extra installs.
"""

from ._disc import plot_poincare_disc
from ._mixtures import plot_bic
from ._scenes import plot_scene
from ._subbands import plot_subbands

__all__ = ["plot_bic", "plot_poincare_disc", "plot_scene", "plot_subbands"]
