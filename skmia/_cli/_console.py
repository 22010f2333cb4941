"""Results go to standard output; everything else goes through here."""

import sys


def note(text: object) -> None:
    # One line, and none of a file's control characters reach the terminal.
    line = "".join(c if c.isprintable() else " " for c in " ".join(str(text).split()))
    print(f"skmia: {line}", file=sys.stderr)
