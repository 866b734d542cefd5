"""Friedman's test and the Nemenyi diagram (Demšar, 2006)."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats


def friedman(scores: pd.DataFrame) -> tuple[pd.Series, float, float]:
    """Rows are settings and columns methods. Returns mean ranks, p and the critical difference."""
    settings, methods = scores.shape
    ranks = scores.rank(axis=1, ascending=False).mean().sort_values()
    q = stats.studentized_range.ppf(0.95, methods, np.inf) / np.sqrt(2)
    critical = q * np.sqrt(methods * (methods + 1) / (6 * settings))
    return ranks, stats.friedmanchisquare(*scores.T.to_numpy()).pvalue, critical


def nemenyi_diagram(panels: dict[str, pd.DataFrame]) -> Figure:
    """Each method's mean rank. Two differ at the 5% level where their bars do not overlap."""
    figure = Figure((5 * len(panels), 3.6), layout="constrained")
    for index, (title, scores) in enumerate(panels.items(), 1):
        ranks, p, critical = friedman(scores)
        axes = figure.add_subplot(1, len(panels), index)
        axes.errorbar(ranks, ranks.index, xerr=critical / 2, fmt="o", capsize=3)
        axes.axvline(ranks.iloc[0] + critical / 2, color="grey", linestyle=":")
        axes.invert_yaxis()
        axes.set(xlabel="Mean rank by AUROC", title=f"{title}\np = {p:.0e}, CD = {critical:.2f}")
    return figure
