"""PyOD and pulearn on given vectors. `headline` runs this file as a script.

It imports nothing of the project, so that the peers can have an interpreter of their own.
"""

import sys

import numpy as np


def scores(examples: np.ndarray, pile: np.ndarray) -> dict[str, np.ndarray]:
    """For each text of the pile; above 0 is accepted, by the library's own threshold."""
    import torch
    from pulearn import BaggingPuClassifier, ElkanotoPuClassifier
    from pyod.models.knn import KNN
    from pyod.models.lunar import LUNAR
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import SVC

    np.random.seed(0)
    torch.manual_seed(0)
    found = {}
    for name, detector in ("PyOD kNN", KNN()), ("PyOD LUNAR", LUNAR()):
        detector.fit(examples)
        found[name] = detector.threshold_ - np.ravel(detector.decision_function(pile))
    rows = np.vstack([examples, pile])
    labels = (np.arange(len(rows)) < len(examples)).astype(int)
    elkan = ElkanotoPuClassifier(SVC(probability=True, random_state=0), 0.2, random_state=0)
    found["pulearn Elkan-Noto"] = elkan.fit(rows, labels).predict_proba(pile)[:, 1] - 0.5
    bagging = BaggingPuClassifier(LogisticRegression(), 50, len(examples), random_state=0)
    out_of_bag = bagging.fit(rows, labels).oob_decision_function_
    return found | {"pulearn bagging": out_of_bag[len(examples) :, 1] - 0.5}


def main(given: str, output: str) -> None:
    """`given` holds the arrays "examples N" and "pile N" of each task N."""
    arrays = np.load(given)
    results: dict[str, np.ndarray] = {}
    for task in range(len(arrays) // 2):
        found = scores(arrays[f"examples {task}"], arrays[f"pile {task}"])
        results |= {f"{task}/{name}": values for name, values in found.items()}
    np.savez(output, allow_pickle=False, **results)


if __name__ == "__main__":
    sys.path.pop(0)  # This folder's modules would hide libraries of the same name.
    main(*sys.argv[1:])
