"""Word errors in transcripts of speech whose words are known, beside faster-whisper.

Time: about 5 minutes.
Data: speech/ and emodb/ in KERAS_ZOO_DATA; the program espeak-ng; faster-whisper in the Python
that KERAS_ZOO_PEERS names.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import command_line, data_folder, print_table
from benchmarks.speech_corpora import emodb_clips, sound_of, speech_clips
from keras_zoo_core.media import ExtractorSettings, extract_features

_PEER = """
import json, sys
import numpy as np
from faster_whisper import BatchedInferencePipeline, WhisperModel

model = WhisperModel(sys.argv[1], device="cpu", compute_type="int8", cpu_threads=1)
runner = BatchedInferencePipeline(model) if sys.argv[2] == "batched" else model
sounds = np.load("sounds.npz").values()
heard = (runner.transcribe(sound, vad_filter=True) for sound in sounds)
print(json.dumps(["".join(segment.text for segment in segments) for segments, _ in heard]))
"""
PEER_MODEL_HELP = "faster-whisper's name or folder for openai/whisper-base (default: base)"

# The scripts that the actors read: EmoDB's by the code in its file names, RAVDESS's by number.
EMODB = {
    "a01": "Der Lappen liegt auf dem Eisschrank.",
    "a02": "Das will sie am Mittwoch abgeben.",
    "a04": "Heute abend könnte ich es ihm sagen.",
    "a05": "Das schwarze Stück Papier befindet sich da oben neben dem Holzstück.",
    "a07": "In sieben Stunden wird es soweit sein.",
    "b01": "Was sind denn das für Tüten, die da unter dem Tisch stehen?",
    "b02": "Sie haben es gerade hochgetragen und jetzt gehen sie wieder runter.",
    "b03": "An den Wochenenden bin ich jetzt immer nach Hause gefahren und habe Agnes besucht.",
    "b09": "Ich will das eben wegbringen und dann mit Karl was trinken gehen.",
    "b10": "Die wird auf dem Platz sein, wo wir sie immer hinlegen.",
}
RAVDESS = {"01": "Kids are talking by the door.", "02": "Dogs are sitting by the door."}
MADE_UP = {
    "en-us": (
        "Yes.",
        "No, thank you.",
        "I loved it.",
        "What a waste of time.",
        "The battery died after only a week.",
        "Could you send me the report before Friday?",
        "It was very, very, very slow.",
        "My brother thinks that the second film is better than the first.",
        "Nobody answered the phone, so I wrote them a letter instead.",
        "The hotel was clean and quiet, but the breakfast was cold and the staff did not care.",
        "Please turn left at the next corner.",
        "I would not buy this again.",
    ),
    "es": (
        "Muchas gracias.",
        "No me gusta nada.",
        "La película es demasiado larga.",
        "El servicio fue rápido y la comida estaba muy buena.",
        "Mañana vamos a comprar un teléfono nuevo para mi madre.",
        "Quiero hablar con otra persona, por favor.",
    ),
    "pt-br": (
        "Muito obrigado.",
        "Eu não gostei do produto.",
        "O hotel fica perto da praia e o quarto é muito grande.",
        "A entrega chegou depois de duas semanas.",
    ),
    "it": ("Il libro è molto interessante.", "Non voglio tornare in questo ristorante."),
}


def emodb() -> pd.DataFrame:
    clips = emodb_clips()
    return clips.assign(script=[EMODB[path.name[2:5]] for path in clips["path"]])


def ravdess() -> pd.DataFrame:
    clips = speech_clips("ravdess")
    return clips.assign(
        path=[data_folder() / "speech" / "ravdess" / path for path in clips["path"]],
        script=[RAVDESS[path.split("-")[4]] for path in clips["path"]],
    )


def synthetic(folder: Path, voices: tuple[str, ...]) -> pd.DataFrame:
    """Have eSpeak NG read the made-up sentences into `folder`, in each of its `voices` by turn."""
    sentences = [(language, text) for language, texts in MADE_UP.items() for text in texts]
    rows = []
    for number, ((language, text), voice) in enumerate(zip(sentences, cycle(voices))):
        speaker, path = f"{language}+{voice}", folder / f"{voice}-{number}.wav"
        subprocess.run(["espeak-ng", "-v", speaker, "-s", "150", "-w", path, text], check=True)
        rows.append({"path": path, "speaker": speaker, "script": text})
    return pd.DataFrame(rows)


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def word_errors(script: str, heard: str) -> int:
    """Count the fewest substitutions, insertions and deletions that turn one into the other."""
    row = list(range(len(words(heard)) + 1))
    for done, said in enumerate(words(script), 1):
        above, row = row, [done]
        for place, word in enumerate(words(heard)):
            row.append(min(above[place] + (word != said), above[place + 1] + 1, row[-1] + 1))
    return row[-1]


def in_faster_whisper(sounds: Sequence[np.ndarray], model: str, batched: bool = False) -> list[str]:
    """With 8-bit weights, five beams and a speech detector, as ours has, on one thread."""
    python = os.environ.get("KERAS_ZOO_PEERS", sys.executable)
    command = [python, "-c", _PEER, model, "batched" if batched else "in turn"]
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "sounds.npz"), *sounds)
        private = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
        return json.loads(subprocess.check_output(command, cwd=folder, env=private))


def error_counts(clips: pd.DataFrame, peer_model: str | None) -> dict[str, int]:
    def ours(*columns: str) -> pd.Series:
        settings = ExtractorSettings(acoustic=None, visual=None)
        return extract_features(clips[list(columns)], settings, resume=False)["text"]

    transcripts = {"no speaker given": ours("path"), "speakers given": ours("path", "speaker")}
    if peer_model:
        sounds = list(map(sound_of, clips["path"]))
        transcripts["faster-whisper"] = in_faster_whisper(sounds, peer_model)
    total = sum(len(words(script)) for script in clips["script"])
    errors = {name: sum(map(word_errors, clips["script"], t)) for name, t in transcripts.items()}
    return {"clips": len(clips), "words": total, **errors}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--peer-model", default="base", help=PEER_MODEL_HELP)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # The transcriber's settings were chosen on EmoDB[::5] and the voices m3 and f2.
        corpora = {"RAVDESS": ravdess()[:: 700 if given.quick else 13]}
        if not given.quick:
            corpora |= {"EmoDB": emodb()[2::5], "eSpeak NG": synthetic(Path(folder), ("f4", "m7"))}
        peer_model = None if given.quick else given.peer_model
        rows = [{"speech": name, **error_counts(own, peer_model)} for name, own in corpora.items()]
    print_table("Word errors", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
