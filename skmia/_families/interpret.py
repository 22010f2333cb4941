"""interpret's Explainable Boosting Machine: a score for each bin of each column."""

from .base import LEAF_SIZES, Family, Lever


class ExplainableBoosting(Family):
    library, classes = "interpret", ("EBMModel",)
    levers = (
        Lever("max_bins", 1024, (256, 64, 32, 16, 8)),
        Lever("min_samples_leaf", 4, LEAF_SIZES),
    )
    by_products = (
        *("bag*_", "histogram_*_", "bin_weights_", "standard_deviations_"),
        *("feature_bounds_", "unique_val_counts_", "best_iteration_"),
        *("min_target_", "max_target_"),
    )
    weights = ("term_scores_", "intercept_")
    keeps = "the edges of its bins, and each column's categories"
