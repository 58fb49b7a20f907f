"""``python -m riemann_sklearn [FOLDER]`` is ``riemann-sklearn compare [FOLDER]``."""

import sys

from ._cli.main import main

if __name__ == "__main__":
    main(["compare", *sys.argv[1:]])
