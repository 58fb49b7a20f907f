"""``python -m riemann_sklearn`` is ``riemann-sklearn``, with ``compare`` as its default command."""

import sys

from ._cli.main import COMMANDS, main

if __name__ == "__main__":
    arguments = sys.argv[1:]
    main(arguments if arguments and arguments[0] in COMMANDS else ["compare", *arguments])
