"""Speech whose words are known, and the word error rate of a transcript of it."""

import re
import subprocess
from itertools import cycle
from pathlib import Path

import pandas as pd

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


def emodb(data: Path) -> pd.DataFrame:
    paths = sorted((data / "emodb" / "wav").glob("*.wav"))
    return pd.DataFrame(
        {"path": path, "speaker": path.name[:2], "script": EMODB[path.name[2:5]]} for path in paths
    )


def ravdess(data: Path) -> pd.DataFrame:
    folder = data / "speech" / "ravdess"
    clips = pd.read_csv(folder / "clips.csv")
    return pd.DataFrame(
        {"path": folder / path, "speaker": speaker, "script": RAVDESS[path.split("-")[4]]}
        for path, speaker in zip(clips["path"], clips["speaker"], strict=True)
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
