"""Encoding beside the fastest runners of the same models.

Time: about 5 minutes.
Data: text_suite in KERAS_ZOO_DATA.

KERAS_ZOO_PEERS names an interpreter with sentence-transformers, ctranslate2, onnx, onnxruntime,
openvino and nncf. Each runner has a process of its own, and is timed after a warm-up on other
texts. Conversions are kept between runs; vectors are not.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.common import command_line, cpu_name, data_folder, print_table
from keras_zoo_core.encoders import load_encoder
from keras_zoo_core.encoders.pooling import SentenceHead, unit_rows
from keras_zoo_core.files import cache_folder
from keras_zoo_core.huggingface import GRANITE, MPNET, find_model

Job = dict[str, tuple[list[str], list[str]]]  # name: texts to warm up on, texts to time

CORPORA = {"short": "sarcasm_headlines", "long": "screening_antipsychotics"}
# How many short and long texts each model is timed on.
MODELS = {GRANITE: {"short": 2000, "long": 50}, MPNET: {"short": 300, "long": 40}}
# And those on which number formats are compared.
_COMPARED = {GRANITE: 1500, MPNET: 600}
_LABELLED = ("sarcasm_headlines", "takeaway_reviews_zh", "tweets_offensive")
PEERS = {
    "ctranslate2": "CTranslate2 int8",
    "onnxruntime": "ONNX Runtime int8",
    "openvino": "OpenVINO int8",
    "sentence_transformers": "sentence-transformers",
}
_OURS = ("ours", "float32", "worker", "our_reader")
_SCRIPT = Path(__file__).with_name("encoding_runners.py")
_EXPORTS = cache_folder() / "benchmarks" / "encoding"


def _corpus(name: str) -> pd.DataFrame:
    table = pd.read_csv(data_folder() / "text_suite" / f"{name}.csv.gz")
    return table.sample(frac=1, random_state=0)


def _job(model: str, scale: float) -> Job:
    job = {}
    for kind, count in MODELS[model].items():
        texts, count = _corpus(CORPORA[kind]).text.tolist(), max(4, int(count * scale))
        job[f"{model.partition('/')[2]}, {kind}"] = texts[-max(8, count // 5) :], texts[:count]
    return job


def run_runner(runner: str, jobs: dict[str, Job], core: int | None = None, **variables: str) -> Any:
    """What `encoding_runners.main` measured, optionally on one core."""
    work = []
    for model, job in jobs.items():
        exports = _EXPORTS / model.replace("/", "--")
        exports.mkdir(parents=True, exist_ok=True)
        # The others do not know our pinned commits, so they get the commit's folder.
        source = model if runner in _OURS else find_model(model).folder
        work.append([str(source), str(exports), job])
    python = (
        sys.executable if runner in _OURS else os.environ.get("KERAS_ZOO_PEERS", sys.executable)
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.json").write_text(json.dumps(work))
        variables |= {"KERAS_ZOO_CACHE_MB": "0", "PYTHONPATH": str(_SCRIPT.parents[2])}
        variables["ORT_DISABLE_TELEMETRY"] = "1"
        command = [python, _SCRIPT, runner, "job.json", "out.npz"]
        pinned = [] if core is None else ["taskset", "--cpu-list", str(core)]
        done = subprocess.run(
            [*pinned, *map(str, command)],
            cwd=folder,
            env=os.environ | variables,
            capture_output=True,
        )
        if done.returncode:
            raise SystemExit(f"{runner} failed:\n{done.stderr.decode()[-2000:]}")
        return dict(np.load(Path(folder, "out.npz")))


def prepare_peers(model: str) -> None:
    """Fetch the files that the other runners load, and write the texts that OpenVINO rounds by."""
    from huggingface_hub import snapshot_download

    patterns = ["config*.json", "modules.json", "*token*.json", "sentence*.json", "1_Pooling/*"]
    patterns.append("model.safetensors")
    snapshot_download(model, revision=find_model(model).commit, allow_patterns=patterns)
    _EXPORTS.mkdir(parents=True, exist_ok=True)
    sample = [*_corpus("stackoverflow_titles").text[:60], *_corpus("medical_abstracts").text[:6]]
    (_EXPORTS / "calibration.json").write_text(json.dumps(sample))


def runners(scale: float, clock: str) -> None:
    for model in MODELS:
        prepare_peers(model)
    jobs = {model: _job(model, scale) for model in MODELS}
    names = {"ours": "ours", "float32": "ours in float32"} | PEERS
    results = {name: run_runner(runner, jobs) for runner, name in names.items()}
    speeds, cosines = {}, {}
    for job in jobs.values():
        for row, (_, texts) in job.items():
            speed = {name: len(texts) / one[f"{row} {clock}"] for name, one in results.items()}
            fastest = max(speed[name] for name in PEERS.values())
            speeds[row] = {name: f"{value:,.1f}" for name, value in speed.items()} | {
                "ours / fastest peer": f"{speed['ours'] / fastest:.2f}",
            }
            vectors = {name: unit_rows(one[f"{row} vectors"]) for name, one in results.items()}
            exact = vectors.pop("ours in float32")
            cosines[row] = {k: f"{np.vecdot(v, exact).min():.4f}" for k, v in vectors.items()}
    for title, rows in ("Texts a second", speeds), ("Least cosine to float32", cosines):
        print_table(title, pd.DataFrame(rows).T.rename_axis("model, texts"))


def workers(scale: float, clock: str) -> None:
    job = _job(GRANITE, 3 * scale)
    cores = sorted(os.sched_getaffinity(0))[:2]
    alone = run_runner("ours", {GRANITE: job}, cores[0])
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{port.getsockname()[1]}" for port in (a, b)]}

    def work(index: int) -> Any:
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        return run_runner(
            "worker", {GRANITE: job}, cores[index], TF_CONFIG=config, no_proxy="127.0.0.1"
        )

    with ThreadPoolExecutor(2) as pool:
        both = list(pool.map(work, range(2)))
    rows = []
    for kind, (_, texts) in job.items():
        one, two = alone[f"{kind} {clock}"], max(result[f"{kind} {clock}"] for result in both)
        gap = max(np.abs(r[f"{kind} vectors"] - alone[f"{kind} vectors"]).max() for r in both)
        rows.append([kind, len(texts), float(one), float(two), f"{one / two:.2f}", f"{gap:.0e}"])
    columns = ["texts", "count", "one worker, s", "two workers, s", "ratio", "largest difference"]
    print_table("Workers with one core each", pd.DataFrame(rows, columns=columns))


def _held_out_scores(fitted_on: np.ndarray, scored: np.ndarray, y: np.ndarray) -> np.ndarray:
    mean, scale = fitted_on.mean(0), np.sqrt(fitted_on.var(0).sum())
    scores = np.empty(len(y))
    for train, test in StratifiedKFold(5).split(fitted_on, y):
        model = LogisticRegression(C=10, max_iter=500)
        model.fit((fitted_on[train] - mean) / scale, y[train])
        scores[test] = model.decision_function((scored[test] - mean) / scale)
    return scores


def _half_precision(encoder: Any, texts: list[str]) -> np.ndarray:
    """The arithmetic of precision="fast" on a GPU, on whichever device is here."""
    from keras_zoo_core.encoders.network import load_network

    checkpoint, head = encoder.checkpoint, SentenceHead(encoder.checkpoint, None)
    network = load_network(checkpoint, "float16")
    return head.finish(
        np.stack(network.run(encoder.tokenize(texts), [checkpoint.depth], head.pool))
    )


def accuracy(
    scale: float,
    clock: str,
    counts: Mapping[str, int] = _COMPARED,
    corpora: Sequence[str] = _LABELLED,
) -> None:
    """Logistic regression on each corpus's two classes, cross-validated."""
    rows = {}
    for model, count in counts.items():
        for corpus in corpora:
            table = _corpus(corpus)[: max(50, int(count * scale))]
            texts, y = table.text.tolist(), (table.label == table.label.mode()[0]).to_numpy()
            encoder = load_encoder(model, precision="fast")
            exact, int8 = load_encoder(model).encode(texts), encoder.encode(texts)
            scores = {"float32": _held_out_scores(exact, exact, y)}
            scores["int8"] = fitted = _held_out_scores(int8, int8, y)
            moved = _held_out_scores(int8, _half_precision(encoder, texts), y) - fitted
            rows[model.partition("/")[2], corpus] = {
                **{f"accuracy, {k}": np.mean((v > 0) == y) for k, v in scores.items()},
                **{f"AUROC, {k}": roc_auc_score(y, v) for k, v in scores.items()},
                "scored in float16: RMS change / SD": np.sqrt(np.mean(moved**2)) / fitted.std(),
                "largest change / range": np.abs(moved).max() / np.ptp(fitted),
            }
    table = pd.DataFrame(rows).T.rename_axis(["model", "corpus"])
    table.loc[("mean", ""), :] = table.mean()
    print_table("Number formats", table)


def main() -> None:
    parts: dict[str, Callable[[float, str], None]]
    parts = {part.__name__: part for part in (runners, workers, accuracy)}
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=["runners", "workers"])
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of texts")
    arguments = parser.parse_args()
    if arguments.quick:
        return accuracy(0, arguments.clock, {GRANITE: 0}, ["sarcasm_headlines"])
    print(cpu_name())
    for name in arguments.only:
        parts[name](arguments.scale, arguments.clock)


if __name__ == "__main__":
    main()
