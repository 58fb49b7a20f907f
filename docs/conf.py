"""Build with ``sphinx-build -W docs build/docs``."""

from riemann_sklearn import __version__

project = "riemann_sklearn"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
myst_heading_anchors = 2
default_role = "literal"
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator",
    "exclude-members": ",".join(
        f"set_{method}_request"
        for method in (
            "fit",
            "partial_fit",
            "predict",
            "predict_proba",
            "score",
            "transform",
            "inverse_transform",
        )
    ),
}
numpydoc_show_class_members = False
# Docstrings inherited from scikit-learn point at labels in its own manual.
suppress_warnings = ["ref.ref"]
