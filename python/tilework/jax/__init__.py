"""Registers tilework's handler with XLA, and its LU as a pytree.

The ordinary calls need no import of this. A process that loads an exported function does.
"""

from . import _primitive as _primitive
