"""Numbers and texts as people read them. A share gets only the digits that are known."""

import math

Interval = tuple[float, float]

_EXCERPT, _LONGEST_WORD = 280, 20
_MOST_DECIMALS = 3


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def excerpt(text: str, most: int = _EXCERPT) -> str:
    if len(text) <= most:
        return text
    last_space = text.rfind(" ", most - _LONGEST_WORD, most + 1)
    return f"{text[: last_space if last_space > 0 else most]}…"


def share(value: float, interval: Interval) -> str:
    decimals = _decimals(interval)
    if value > 0 and not round(100 * value, decimals):
        return f"under {10**-decimals:.{decimals}f}%"
    return f"{value:.{decimals}%}"


def share_range(interval: Interval) -> str:
    decimals = _decimals(interval)
    ends = _widened(interval, 10 ** -(decimals + 2))
    return " to ".join(dict.fromkeys(f"{end:.{decimals}%}" if end else "0%" for end in ends))


def count_range(interval: Interval, total: int) -> str:
    low, high = (end * total for end in interval)
    step = (high - low) / 5
    # The low end keeps a digit of its own, because a few matches are not none.
    least = _widened((low, high), _power_of_ten(min(step, low)))[0]
    most = min(_widened((low, high), _power_of_ten(step))[1], total)
    return " to ".join(dict.fromkeys(f"{count:,.0f}" for count in (least, most)))


def _power_of_ten(limit: float) -> int:
    return 10 ** math.floor(math.log10(max(limit, 1)))


def _decimals(interval: Interval) -> int:
    """Those of a percentage: one more for each tenfold that the interval is narrower than 3%."""
    low, high = interval
    width = max(high - low, high / 10, 1e-12) if high else 1
    return min(max(math.ceil(math.log10(0.03 / width)), 0), _MOST_DECIMALS)


def _widened(interval: Interval, step: float) -> Interval:
    """Rounded outwards, so that rounding never claims more than is known."""
    low, high = (round(end / step, 6) for end in interval)
    return math.floor(low) * step, math.ceil(high) * step
