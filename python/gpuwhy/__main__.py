"""`python -m gpuwhy` is the command line."""

from ._binary import become

become()
