"""Recognize the errors that a smaller computation would avoid."""

import sys


def is_out_of_memory(error: BaseException) -> bool:
    on_gpu = getattr(sys.modules.get("torch"), "OutOfMemoryError", ())
    # On a CPU, torch raises a plain RuntimeError.
    on_cpu = isinstance(error, RuntimeError) and "allocate memory" in str(error)
    return on_cpu or isinstance(error, (on_gpu, MemoryError))
