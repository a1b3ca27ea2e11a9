"""How large a model may be. Each limit is checked before the memory or the time is spent."""

from dataclasses import dataclass

from pellucid.errors import PellucidError


class TooLarge(PellucidError):
    """A model past one of the limits."""


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str

    def check(self, count: int) -> None:
        if count > self.most:
            raise self.refusal()

    def refusal(self) -> TooLarge:
        return TooLarge(
            f"The model has more than {self.most:,} {self.unit}, which is pellucid's limit. "
            "Check that this is the right file, or give a smaller network."
        )


FILE_BYTES = Limit(128 * 2**20, "bytes in its file")
UNPACKED_BYTES = Limit(256 * 2**20, "bytes once unpacked")
DESCRIPTION_BYTES = Limit(8 * 2**20, "bytes of description")
ENTRIES = Limit(50_000, "named parts")
FIELDS = Limit(300_000, "fields in its ONNX file")
ELEMENTS = Limit(1_000_000, "elements in its XML file")
NUMBERS = Limit(20_000_000, "numbers in its weights and intermediate values")
OPERATIONS = Limit(10_000, "operations")
LABELS = Limit(2_000, "labels in its categorical fields")
WIDTH = Limit(65_536, "values in one layer")
NESTING = Limit(32, "levels of nesting")


class ReadingBudget:
    """A running total that is held to a limit."""

    def __init__(self, limit: Limit) -> None:
        self._limit, self._spent = limit, 0

    def spend(self, count: int = 1) -> None:
        self._spent += max(count, 0)
        self._limit.check(self._spent)
