from typing import Self


class Immutable:
    """An object that never changes, and so is its own copy."""

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self
