from ._container import ModelOutputs, check_outputs

__all__ = ["ModelOutputs", "check_outputs"]
