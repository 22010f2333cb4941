"""
Who does this trained model give away?
======================================

Ten training labels are wrong. The model can only memorize those, so their records
should be the ones that an attacker is surest of.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import skmia
from skmia.plotting import MembershipHistogramDisplay

X, y = make_classification(
    1200, n_informative=8, class_sep=1.5, flip_y=0, random_state=0
)
y[:10] = 1 - y[:10]
model = RandomForestClassifier(random_state=0).fit(X[:600], y[:600])
report = skmia.audit_model(
    model, X[:600], y[:600], X[600:], y[600:], n_models=16, random_state=0
)
print(report.risk.nsmallest(12, "rank").round(2).to_string())

# %%
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
MembershipHistogramDisplay.from_outputs(report.outputs, ax=left)
for label, rows in (
    ("members", report.risk[10:600]),
    ("wrong labels", report.risk[:10]),
):
    right.scatter(rows["effect_size"], rows["posterior"], s=12, label=label)
right.set(xlabel="Effect size", ylabel="Attacker's belief in membership")
right.legend()
plt.show()
