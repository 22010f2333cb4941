"""
Depth buys little accuracy and much leakage
===========================================

The search keeps the most accurate forest whose TPR at 1% FPR is at most 5%.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV

from skmia import AuditedClassifier, best_under_leakage, make_leakage_scorer

X, y = make_classification(2000, n_informative=5, flip_y=0.15, random_state=0)
depths = [2, 3, 5, 8, 16]
search = GridSearchCV(
    AuditedClassifier(RandomForestClassifier(20, random_state=0)),
    {"estimator__max_depth": depths},
    scoring={"accuracy": "accuracy", "leakage": make_leakage_scorer()},
    refit=best_under_leakage(0.05),
    cv=2,
).fit(X, y)
print(search.best_params_)

# %%
accuracy = search.cv_results_["mean_test_accuracy"]
tpr = -search.cv_results_["mean_test_leakage"]
_, ax = plt.subplots(layout="constrained")
ax.plot(accuracy, tpr, "o-")
for depth, *point in zip(depths, accuracy, tpr, strict=True):
    ax.annotate(f"depth {depth}", point, (-45, 5), textcoords="offset points")
ax.axhline(0.05, color="0.4", linestyle="--")
ax.set(xlabel="Accuracy", ylabel="TPR at 1% FPR")
ax.margins(0.15)
plt.show()
