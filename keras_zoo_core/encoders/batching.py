"""Cuts long texts into windows, and groups windows into batches with little padding or none."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

_SHORTEST_ROW = 128


def split_windows(ids: list[int], size: int, max_windows: int) -> list[list[int]]:
    """Cut `ids` into equal windows that cover it, or into `max_windows` spread end to end."""
    needed = max(1, -(-len(ids) // size))
    if needed <= max_windows:
        cuts = [len(ids) * part // needed for part in range(needed + 1)]
        return [ids[start:stop] for start, stop in pairwise(cuts)]
    starts = np.linspace(0, len(ids) - size, max_windows).round().astype(int)
    return [ids[start : start + size] for start in starts]


def mean_of_each(rows: np.ndarray, windows: list[list[list[int]]]) -> np.ndarray:
    """From a row for each window of each text to the mean row of each text."""
    counts = np.array([len(text) for text in windows])
    return np.add.reduceat(rows, np.cumsum(counts) - counts) / counts[:, None]


@dataclass
class PackedBatch:
    """Rows of sequences laid end to end. `mask` numbers a row's sequences from 1; 0 is padding."""

    ids: np.ndarray
    positions: np.ndarray
    mask: np.ndarray
    places: dict[int, tuple[int, slice]]
    is_full: bool


def _fill_rows(lengths: Sequence[int]) -> dict[int, list[list[int]]]:
    """Best-fit packing, longest first. Returns the rows of each width, as sequence numbers."""
    rows: dict[int, list[list[int]]] = defaultdict(list)
    gaps: list[tuple[int, int, int]] = []  # free tokens, row width, row number
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        length = lengths[index]
        tightest = bisect_left(gaps, (length, 0, 0))
        if tightest < len(gaps):
            free, width, row = gaps.pop(tightest)
        else:
            free = width = max(_SHORTEST_ROW, 1 << (length - 1).bit_length())
            row = len(rows[width])
            rows[width].append([])
        rows[width][row].append(index)
        insort(gaps, (free - length, width, row))
    return rows


def pack(sequences: Sequence[Sequence[int]], tokens: int = 1024) -> Iterator[PackedBatch]:
    """Batches of about `tokens` that hold each sequence once. Full ones come in few shapes."""
    for width, all_rows in _fill_rows([len(ids) for ids in sequences]).items():
        rows_per_batch = max(1, tokens // width)
        for start in range(0, len(all_rows), rows_per_batch):
            rows = all_rows[start : start + rows_per_batch]
            is_full = len(rows) == rows_per_batch
            used = max(sum(len(sequences[index]) for index in row) for row in rows)
            ids, positions, mask = np.zeros((3, len(rows), width if is_full else used), np.int32)
            places = {}
            for row, members in enumerate(rows):
                end = 0
                for number, index in enumerate(members, 1):
                    columns = slice(end, end + len(sequences[index]))
                    ids[row, columns] = sequences[index]
                    positions[row, columns] = np.arange(len(sequences[index]))
                    mask[row, columns] = number
                    places[index] = row, columns
                    end = columns.stop
            yield PackedBatch(ids, positions, mask, places, is_full)


def group_by_length(lengths: Sequence[int], tokens: int) -> Iterator[list[list[int]]]:
    """Shares of up to about `tokens`, each a list of batches: numbers of equally long sequences."""
    share: list[list[int]] = []
    filled = 0
    longest_first = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    for length, group in groupby(longest_first, lengths.__getitem__):
        members, size = list(group), max(1, tokens // length)
        for start in range(0, len(members), size):
            share.append(members[start : start + size])
            filled += length * len(share[-1])
            if filled > tokens // 2:
                yield share
                share, filled = [], 0
    if share:
        yield share
