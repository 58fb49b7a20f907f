"""scikit-learn estimators for covariance matrices, with their Riemannian geometry."""

from . import (
    classification,
    datasets,
    defects,
    geometry,
    preprocessing,
    scenes,
    signals,
    stats,
    textures,
)
from ._base import migrations
from .classification import *  # noqa: F403
from .cluster import RiemannianKMeans
from .defects import *  # noqa: F403
from .mixture import FisherVectors, RiemannianGaussianMixture, WishartMixture
from .outliers import OutlierDetector
from .preprocessing import *  # noqa: F403
from .scenes import *  # noqa: F403
from .signals import *  # noqa: F403
from .textures import *  # noqa: F403

__version__ = "0.3.0"

__all__ = [
    "FisherVectors",
    "OutlierDetector",
    "RiemannianGaussianMixture",
    "RiemannianKMeans",
    "WishartMixture",
    "datasets",
    "geometry",
    "stats",
]
__all__ += classification.__all__
__all__ += defects.__all__
__all__ += preprocessing.__all__
__all__ += scenes.__all__
__all__ += signals.__all__
__all__ += textures.__all__

migrations.restore_old_paths(globals())
