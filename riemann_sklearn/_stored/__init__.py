"""All that is known of old pickles. No other code imports this package, or branches on a release.

Format 1 is that of release 0.1.0, and carries no number. Formats 2 and 3 are those of 0.2.0 and
0.3.0. A migration turns a stored estimator into a special case of today's or, if there is none,
into a `Retired` one. Either gives the answers that it gave, except where the changelog names a
fault. Importing the modules registers their migrations.
"""

from . import defects, matrices, scenes, signals, textures, vectors

__all__ = ["defects", "matrices", "scenes", "signals", "textures", "vectors"]
