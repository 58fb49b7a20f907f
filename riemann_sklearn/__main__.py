"""``python -m riemann_sklearn [FOLDER]`` compares texture classifiers."""

from ._cli.compare import main

if __name__ == "__main__":
    main()
