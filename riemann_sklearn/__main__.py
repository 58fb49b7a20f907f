"""``python -m riemann_sklearn [FOLDER]`` is ``riemann-sklearn compare [FOLDER]``."""

import sys

from ._cli.main import main_and_exit

if __name__ == "__main__":
    main_and_exit(["compare", *sys.argv[1:]])
