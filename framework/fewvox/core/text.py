"""Showing users' text safely."""

import re

UNKNOWN = "(unknown)"
"""What tables show for any stranger, where strangers are not told apart."""


def printable(text: str) -> str:
    """`text` with control characters spelt out, since they would act on a terminal or a page."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)
