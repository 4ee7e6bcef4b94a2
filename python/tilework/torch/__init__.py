"""PyTorch's operators for tilework's calls, and a switch that makes PyTorch's own use our kernels.

The ordinary calls need no import of this. A process that loads an exported program does.
"""

from . import _operators as _operators
from ._accelerate import Acceleration, accelerate

__all__ = ["Acceleration", "accelerate"]
