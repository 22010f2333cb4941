"""Audit a random forest on scikit-learn's bundled breast-cancer data."""

import warnings

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier

import skmia

# The report prints its caveats itself.
warnings.simplefilter("ignore", skmia.exceptions.ReliabilityWarning)
X, y = load_breast_cancer(return_X_y=True)
print(skmia.audit(RandomForestClassifier(), X, y, n_jobs=-1, verbose=1, random_state=0))
