"""`set_output` for Pipeline steps whose output is not a table of features."""

from typing import Self

from .._utils.validation import check_option


class FixedOutputMixin:
    """Lets a Pipeline's `set_output` reach the other steps."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accept a Pipeline's choice of output. This step's own output keeps its type.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            The container that the Pipeline's other steps are to return.

        Returns
        -------
        self
        """
        check_option(transform, "transform", (None, "default", "pandas", "polars"))
        return self
