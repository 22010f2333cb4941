"""Measure what each person adds to a sum over rows, so that it can be bounded."""

import numpy as np
from scipy import sparse

from .._utils.typing import Array

# A person's rows are measured together in groups of this size, which keeps the time
# linear. The groups' lengths are added, which can only overstate the whole.
GROUP = 16


class People:
    """Whose each row is, numbered as they appear. One's rows share a weight of 1."""

    def __init__(self, units: Array, are_named: bool) -> None:
        self.units, self.are_named = units, are_named
        sizes = np.bincount(units)
        self.count, self.weights = len(sizes), 1 / sizes[units]
        order = np.argsort(units, kind="stable")
        places = np.arange(len(units)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        is_first = places % GROUP == 0
        self.groups = np.empty_like(units)
        self.groups[order] = np.cumsum(is_first) - 1
        self.owners = units[order][is_first]
        rows = np.arange(len(units))
        is_in = sparse.csr_array((np.ones(len(units)), (rows, self.groups)))
        self.pairs = sparse.csr_array(sparse.triu(is_in @ is_in.T, 1))

    def overlaps(self, features: list[Array], bins: list[Array]) -> tuple[Array, Array]:
        """Return the rows' products with themselves, and with others of their group.

        A row's vector joins, for each column, the row of `features` for its bin.
        """
        first, second = self.pairs.nonzero()
        own, shared = np.zeros(len(self.units)), np.zeros(len(first))
        for values, at in zip(features, bins, strict=True):
            products = values @ values.T
            own += products.diagonal()[at]
            shared += products[at[first], at[second]]
        return own, sparse.csr_array((shared, (first, second)), shape=self.pairs.shape)

    def lengths(self, residuals: Array, overlaps: tuple[Array, Array]) -> Array:
        """Bound the norm of each person's mean of residuals times vectors."""
        own, shared = overlaps
        if self.count == len(self.units):  # the same result, sooner
            return np.sqrt(own * np.einsum("ik,ik->i", residuals, residuals))
        weighted = self.weights[:, None] * residuals
        alone = own * np.einsum("ik,ik->i", weighted, weighted)
        # The excess covers rounding errors where rows cancel.
        squares = alone * (1 + 1e-8) + 2 * np.einsum(
            "ik,ik->i", weighted, shared @ weighted
        )
        by_group = np.sqrt(np.maximum(np.bincount(self.groups, squares), 0))
        return np.bincount(self.owners, by_group)
