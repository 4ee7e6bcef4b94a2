"""Pickles that later releases can read: they hold public names, plain values and arrays."""

from typing import Any

FORMAT = 1


class Pickled:
    """Each array goes by its own library's pickle, which decides the device that it returns to."""

    def _parts(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore(self, parts: dict[str, Any]) -> None:
        """By default, the parts are the arguments of the constructor."""
        type(self).__init__(self, **parts)

    def __getstate__(self) -> tuple[int, dict[str, Any]]:
        return FORMAT, self._parts()

    def __setstate__(self, state: tuple[int, dict[str, Any]]) -> None:
        if state[0] != FORMAT:
            raise ValueError(
                f"this {type(self).__name__} was pickled in format {state[0]}, by a later tilework"
            )
        self._restore(state[1])
