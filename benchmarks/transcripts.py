"""Word errors in transcripts of speech whose words are known, beside the released version.

Run: KERAS_ZOO_DATA=FOLDER KERAS_ZOO_RELEASED=FOLDER python -m benchmarks.transcripts
It needs the program espeak-ng.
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

from benchmarks.common import cached, data_folder, print_table
from benchmarks.speech_corpora import emodb_clips, sound_of, speech_clips
from keras_zoo_core.media import ExtractorSettings, extract_features

# The released version cannot open files with today's PyAV, so it is given decoded sound.
_RELEASED = """
import json, sys, time
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from threadpoolctl import threadpool_limits
from keras_zoo_core.media import ExtractorSettings, extraction

sounds, workers = list(np.load("sounds.npz").values()), int(sys.argv[1])
transcriber = extraction.Transcriber(ExtractorSettings().speech_model, None, workers, 1)
with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(workers) as pool:
    list(pool.map(transcriber, sounds[:workers]))
    start = time.perf_counter()
    texts = list(pool.map(transcriber, sounds))
print(json.dumps([texts, time.perf_counter() - start]))
"""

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


def released_transcripts(sounds: Sequence[np.ndarray], workers: int = 1) -> tuple[list[str], float]:
    """Return the transcripts of the source folder in KERAS_ZOO_RELEASED, and their seconds."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "sounds.npz"), *sounds)
        own = {"PYTHONPATH": os.environ["KERAS_ZOO_RELEASED"], "KERAS_ZOO_CACHE": folder}
        command = [sys.executable, "-c", _RELEASED, str(workers)]
        return json.loads(subprocess.check_output(command, cwd=folder, env=os.environ | own))


def error_counts(clips: pd.DataFrame) -> dict[str, object]:
    def ours(*columns: str) -> pd.Series:
        settings = ExtractorSettings(acoustic=None, visual=None)
        return extract_features(clips[list(columns)], settings, resume=False)["text"]

    transcripts = {
        "released": cached(released_transcripts)(list(map(sound_of, clips["path"])))[0],
        "no speaker given": ours("path"),
        "speakers given": ours("path", "speaker"),
    }
    total = sum(len(words(script)) for script in clips["script"])
    errors = {name: sum(map(word_errors, clips["script"], t)) for name, t in transcripts.items()}
    return {"clips": len(clips), "words": total, **errors}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # The transcriber's settings were chosen on EmoDB[::5] and the voices m3 and f2.
        corpora = {
            "RAVDESS": ravdess()[::13],
            "EmoDB": emodb()[2::5],
            "eSpeak NG": synthetic(Path(folder), ("f4", "m7")),
        }
        rows = [{"speech": name, **error_counts(clips)} for name, clips in corpora.items()]
    print_table("Word errors", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
