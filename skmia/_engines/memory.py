"""Recognize the errors that a smaller computation would avoid."""

import sys

# Only torch's GPU allocator has an error class. Its CPU allocator, the CUDA driver,
# cuBLAS and cuDNN raise a RuntimeError.
MESSAGES = ("allocate memory", "out of memory", "_STATUS_ALLOC_FAILED")


def is_out_of_memory(error: BaseException) -> bool:
    from_allocator = getattr(sys.modules.get("torch"), "OutOfMemoryError", ())
    if isinstance(error, (from_allocator, MemoryError)):
        return True
    return isinstance(error, RuntimeError) and any(m in str(error) for m in MESSAGES)
