"""Runs SetFit with its defaults. It needs only SetFit, so that another interpreter can run it.

Reads a job as JSON from stdin. The last line printed holds each text's kind, and the CPU seconds
from loading the encoder to the last prediction.
"""

import json
import sys
import time
from tempfile import TemporaryDirectory

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments


def sort(encoder: str, examples: list[str], kinds: list[str], pile: list[str]) -> list[str]:
    model = SetFitModel.from_pretrained(encoder)
    model.model_body.float()  # It is stored in bfloat16, in which most CPUs train far more slowly.
    data = Dataset.from_dict({"text": examples, "label": kinds})
    with TemporaryDirectory() as folder:
        arguments = TrainingArguments(folder, save_strategy="no", report_to="none")
        Trainer(model, arguments, data).train()
    return list(map(str, model.predict(pile)))


if __name__ == "__main__":
    start = time.process_time()
    kinds = sort(**json.load(sys.stdin))
    print("\n" + json.dumps([kinds, time.process_time() - start]))
