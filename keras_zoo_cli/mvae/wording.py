"""Numbers and texts as people read them. A share gets only the digits that are known."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keras_mvae.review import Counts

Interval = tuple[float, float]

_EXCERPT, _LONGEST_WORD = 280, 20
_MOST_DECIMALS = 3


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def person(reviewer: str) -> str:
    return reviewer or "unnamed"


def counts(of: "Counts") -> str:
    """What the pile holds and, once anything is decided, how far its screening has come."""
    left_out = [counted(of.duplicates, "duplicate")] * bool(of.duplicates)
    left_out += [f"{counted(of.blank, 'blank row')}, unscreened"] * bool(of.blank)
    said = f"The pile has {counted(of.records, 'record')}"
    said += f", beside {' and '.join(left_out)}." if left_out else "."
    if of.unscreened == of.records and not of.skipped:
        return said
    known = f" and {of.known:,} known from the examples" if of.known else ""
    skipped = f", {of.skipped:,} of them skipped or in conflict" if of.skipped else ""
    return (
        f"{said} With {of.screened:,} screened{known}, {of.included:,} are included and "
        f"{of.excluded:,} excluded; {of.unscreened:,} are unscreened{skipped}."
    )


def recall_estimate(interval: Interval) -> str:
    ends = dict.fromkeys(f"{end:.0%}" for end in _widened(interval, 0.01))
    return f"You have probably found {' to '.join(ends)} of the matches."


def indented_list(lines: Sequence[str], most: int = 20) -> str:
    return "".join(f"\n  {line}" for line in lines[:most])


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
    if interval[0] == interval[1] > 0:
        return share(interval[0], interval)
    decimals = _decimals(interval)
    ends = _widened(interval, 10 ** -(decimals + 2))
    return " to ".join(dict.fromkeys(f"{end:.{decimals}%}" if end else "0%" for end in ends))


def share_with_range(value: float, low: float, high: float) -> str:
    return f"{share(value, (low, high))} ({share_range((low, high))})"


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
