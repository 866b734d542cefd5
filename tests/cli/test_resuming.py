import pytest

from keras_zoo_core.training.checkpoints import EpochCheckpoint


@pytest.mark.parametrize("program", ["mvae", "sal"])
def test_an_interrupted_fit_resumes_to_the_same_model(
    program, keras_mvae, keras_sal, reviews, talk, tmp_path, monkeypatch
):
    run, words = {
        "mvae": (keras_mvae, ["fit", reviews.bugs, "--pile", reviews.pile, "--preset", "fast"]),
        "sal": (keras_sal, ["fit", talk.csv, "--preset", "paper"]),  # The default has no epochs.
    }[program]
    unbroken = reviews.model if program == "mvae" else tmp_path / "unbroken.keras"
    if not unbroken.exists():
        run(*words, "-o", unbroken)
    words += ["-o", tmp_path / "m.keras", "--checkpoints", tmp_path / "work"]
    save, epochs = EpochCheckpoint.save, []

    def save_and_crash_once(checkpoint, progress):
        save(checkpoint, progress)
        epochs.append(progress.next_epoch)
        if len(epochs) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(EpochCheckpoint, "save", save_and_crash_once)
    run(*words, code=130)
    assert not (tmp_path / "m.keras").exists()
    run(*words)
    assert epochs[:4] == [1, 2, 3, 4]
    assert (tmp_path / "m.keras").read_bytes() == unbroken.read_bytes()
