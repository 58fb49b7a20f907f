"""Estimators of evoked responses and of flicker."""

from __future__ import annotations

from ._registry import MOVED

MOVED.update(
    {
        "signals.decimation.Decimator": "Decimator",
        "signals.erp_classifier.ERPClassifier": "ERPClassifier",
        "signals.erp_covariances.ERPCovariances": "ERPCovariances",
        "signals.ssvep_classifier.SSVEPClassifier": "SSVEPClassifier",
        "signals.ssvep_covariances.SSVEPCovariances": "SSVEPCovariances",
    }
)
