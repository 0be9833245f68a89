"""Commands that the tool prints, on any machine."""

import os
import re


def without_inherited(text):
    """Removes the variables that a command starts with only because this machine sets them."""
    return re.sub(r"\b([A-Z_0-9]+)=(\S+) ", lambda one: "" if os.getenv(one[1]) == one[2] else one[0], text)
