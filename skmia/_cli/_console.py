"""Results go to standard output, and everything else to standard error."""

import sys


def note(text: object) -> None:
    # One line, and none of a file's control characters reach the terminal.
    line = "".join(c if c.isprintable() else " " for c in " ".join(str(text).split()))
    print(f"skmia: {line}", file=sys.stderr)


def say(result: object) -> None:
    # A terminal that lacks a letter of a class name must not lose the result.
    encoding = sys.stdout.encoding or "utf-8"
    print(str(result).encode(encoding, "backslashreplace").decode(encoding))
