"""How a metric is read. Runs record it, so that what compares them need not know the metric."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MetricInfo:
    higher_is_better: bool = True
    is_fraction: bool = False  # shown in percent

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1


FRACTION = MetricInfo(is_fraction=True)
ERROR = MetricInfo(higher_is_better=False)
