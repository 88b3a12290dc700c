"""Round ticks for an axis, for the application's charts and the report's."""

from collections.abc import Iterable
from math import ceil, floor, log10


class Axis:
    """An axis that holds some values, with about `most` round ticks. Whole numbers get whole ticks."""

    def __init__(self, values: Iterable[float], most: int = 6, margin: float = 0.06) -> None:
        values = list(values)
        low, high, whole = min(values), max(values), all(isinstance(value, int) for value in values)
        pad = (high - low) * margin if high > low else 1 if whole else 0.01
        self.low, self.high = low - pad, high + pad
        for count in range(max(most, 2), most + 12):
            rough = max((self.high - self.low) / count, 1 if whole else 1e-6)
            step = next(step for factor in (1, 2, 5, 10) if (step := factor * 10 ** floor(log10(rough))) >= rough)
            self.ticks = [n * step for n in range(ceil(self.low / step), floor(self.high / step) + 1)]
            if whole or len(self.ticks) > 1:  # One tick gives no scale.
                break

    @property
    def labels(self) -> list[str]:
        return tick_labels(self.ticks)

    def place(self, value: float, start: float, end: float) -> float:
        """Where the value lies, on an axis that is drawn from `start` to `end`."""
        return round(start + (end - start) * (value - self.low) / (self.high - self.low), 1)


def tick_labels(ticks: Iterable[float]) -> list[str]:
    """Labels with as many decimals as the ticks need."""
    ticks = list(ticks)
    digits = next((n for n in range(6) if all(abs(round(tick, n) - tick) < 1e-9 for tick in ticks)), 6)
    return [f"{tick:.{digits}f}" for tick in ticks]
