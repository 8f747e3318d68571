"""Rates, intervals and exact tests."""

from pydantic import BaseModel, ConfigDict, computed_field

ALPHA = 0.05


class Rate(BaseModel):
    """A count with its denominator. Unscored cases are in neither."""

    model_config = ConfigDict(frozen=True)

    successes: int
    total: int
    unscored: int = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rate(self) -> float | None:
        return self.successes / self.total if self.total else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's 95% interval, which holds for independent cases."""
        return wilson(self.successes, self.total) if self.total else None

    def __str__(self) -> str:
        return f"{self.successes}/{self.total}" + (f" ({self.unscored} unscored)" if self.unscored else "")


def wilson(successes: float, total: float) -> tuple[float, float]:
    from statsmodels.stats.proportion import proportion_confint

    low, high = proportion_confint(successes, total, ALPHA, method="wilson")
    return float(low), float(high)


def clustered_interval(groups: list[Rate]) -> tuple[float, float] | None:
    """A 95% interval for the pooled rate of groups whose cases are alike, such as one task's samples.

    Wilson's interval at the effective sample size of Korn and Graubard. Where the groups show no variation to
    estimate it from, each counts as one case.
    """
    groups = [group for group in groups if group.total]
    if not groups:
        return None
    total, count = sum(group.total for group in groups), len(groups)
    rate = sum(group.successes for group in groups) / total
    spread = sum((group.successes - rate * group.total) ** 2 for group in groups) / total**2
    effective = float(count)
    if count > 1 and spread > 1e-12:
        effective = min(max(rate * (1 - rate) / (spread * count / (count - 1)), count), total)
    return wilson(rate * effective, effective)


def p_exceeds(first: Rate, second: Rate) -> float:
    """Fisher's one-sided exact test that the first rate is the higher."""
    from scipy.stats import fisher_exact

    table = [[rate.successes, rate.total - rate.successes] for rate in (first, second)]
    return float(fisher_exact(table, alternative="greater").pvalue)
