import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from keras_mvae import OneClassTextClassifier
from keras_mvae.documents import training_set
from keras_mvae.networks.mvae import MVAE
from keras_zoo_core.saving import ModelFileError, load_state, save_state
from tests.core.tiny_checkpoint import write_checkpoint
from tests.helpers import run_python, word_encoder
from tests.mvae.corpus import TOPICS, others, texts

INTEREST = texts(0, 60)
PILE = texts(0, 60, seed=1) + others(140, seed=1)
NEW = texts(0, 100, seed=2) + others(100, seed=2)
IS_INTEREST = np.arange(200) < 100
SMALL_PAPER = {"encoder": word_encoder, "hidden_dims": (16,), "latent_dim": 8}


def fast(**settings):
    return OneClassTextClassifier("fast", **{"epochs": 10, **settings})


def located(rows, latitude, seed=0):
    jitter = np.random.default_rng(seed).normal(size=(3, len(rows)))
    columns = {"latitude": latitude + jitter[0], "longitude": jitter[1], "stars": jitter[2]}
    return pd.DataFrame({"text": rows, **columns})


@pytest.fixture(scope="module")
def models():
    return {
        "strict": fast().fit(INTEREST),
        "pile": fast().fit(INTEREST, unlabeled=PILE),
        "paper": OneClassTextClassifier("paper", **SMALL_PAPER).fit(INTEREST),
    }


@pytest.fixture(params=["strict", "pile", "paper"])
def model(request, models):
    return models[request.param]


@pytest.mark.parametrize(("name", "accuracy"), [("strict", 0.9), ("pile", 0.98)])
def test_interest_scores_higher_and_is_accepted(models, name, accuracy):
    assert (models[name].predict(NEW) == np.where(IS_INTEREST, 1, -1)).mean() >= accuracy
    more_others = others(100, seed=3) + NEW[100:]
    control = roc_auc_score(IS_INTEREST, models[name].decision_function(more_others))
    assert control == pytest.approx(0.5, abs=0.12)


def test_paper_preset_is_the_papers_recipe(models):
    paper = models["paper"]
    assert paper.mvae_.modalities == {"semantic": 32, "density": 4}
    assert (paper.mvae_.beta, paper.mvae_.fusion.operator) == (1 / 8, "average")
    history = paper.history_.history
    assert len(history["kl"]) == len(history["active_units"]) == 10
    assert history["loss"][-1] < history["loss"][0]
    on_latent = paper.scorer_.svdd.decision_function(paper.transform(NEW))
    np.testing.assert_allclose(paper.decision_function(NEW), on_latent)
    assert (paper.predict(INTEREST) < 0).mean() <= 0.05


def test_a_score_is_the_same_alone_and_in_any_batch(model):
    rows = [*NEW[95:105], PILE[0], INTEREST[0], "!", "很好看"]
    alone = [model.decision_function([text])[0] for text in rows]
    mixed = model.decision_function(NEW + rows[::-1])[: -len(rows) - 1 : -1]
    np.testing.assert_allclose(mixed, alone, atol=1e-4)
    assert np.std(alone) > 0.01


def test_how_a_file_was_saved_does_not_matter(model):
    saved = ["\ufeff " + text.replace(" ", "\r\n", 1) + " e\u0301\t" for text in NEW[:5]]
    expected = model.decision_function([text + " é" for text in NEW[:5]])
    np.testing.assert_array_equal(model.decision_function(pd.DataFrame({"TEXT": saved})), expected)


def test_blank_texts_are_rejected(model):
    assert model.decision_function(["", " \n", None]).tolist() == [-100] * 3


def test_order_repeats_and_blanks_do_not_change_the_model(models):
    again = fast().fit(["", *INTEREST[::-1], INTEREST[0]], unlabeled=PILE[::-1])
    expected = models["pile"].decision_function(NEW)
    np.testing.assert_allclose(again.decision_function(NEW), expected, atol=1e-5)


def test_explanations_point_to_the_nearest_example(model):
    table = model.explain(pd.Series([INTEREST[7] + " too", *NEW[:3]], index=list("abcd")))
    parts = table.drop(columns=["nearest_example", "words"])
    expected = model.decision_function([INTEREST[7] + " too", *NEW[:3]])
    np.testing.assert_allclose(parts.sum(axis=1), expected, atol=1e-6)
    assert table.loc["a", "nearest_example"] == 7


@pytest.mark.parametrize("name", ["strict", "pile"])
def test_explanations_name_the_topics_words(models, name):
    table = models[name].explain(NEW[:20])
    assert np.mean([words.split(", ")[0] in TOPICS[0] for words in table["words"]]) > 0.7


def test_documents_of_the_pile_score_as_new_ones_do(models):
    model = models["pile"]
    inside, outside = model.decision_function(PILE), model.decision_function(NEW)
    np.testing.assert_allclose(model.pile_scores_, inside, atol=1e-4)
    standard_error = outside[:100].std() * np.sqrt(1 / 60 + 1 / 100)
    assert inside[:60].mean() == pytest.approx(outside[:100].mean(), abs=3 * standard_error)
    assert inside[60:].std() == pytest.approx(outside[100:].std(), rel=0.3)


@pytest.mark.parametrize("pile", [None, PILE])
def test_recall_is_met_on_new_documents(pile):
    model = fast(recall=0.7).fit(texts(0, 300, seed=3), unlabeled=pile)
    assert (model.predict(texts(0, 500, seed=9)) > 0).mean() == pytest.approx(0.7, abs=0.1)


def test_recall_overrides_the_papers_sphere():
    model = OneClassTextClassifier("paper", recall=0.5, **SMALL_PAPER).fit(texts(0, 150))
    assert (model.predict(texts(0, 500, seed=9)) > 0).mean() == pytest.approx(0.5, abs=0.12)


def test_style_alone_can_tell_the_class(models):
    shouted = [f"{text}!!!".replace(" ", "! ") for text in NEW[:100]]
    assert (
        roc_auc_score(IS_INTEREST, models["strict"].decision_function(NEW[:100] + shouted)) > 0.95
    )


def test_places_and_numbers_count_and_may_be_missing():
    interest = located(INTEREST, 40)
    interest.loc[::3, ["latitude", "longitude"]] = np.nan
    interest.loc[::4, "stars"] = np.nan
    model = fast(numeric_columns=["stars"]).fit(interest)
    near = located(NEW[:100], 40, seed=1)
    for far in near.assign(latitude=-30), near.assign(stars=9):
        assert roc_auc_score(IS_INTEREST, model.decision_function(pd.concat([near, far]))) > 0.9
    unknown = near.assign(latitude=np.nan)
    assert (model.predict(unknown) > 0).mean() > 0.8
    assert not model.explain(unknown[:3])["geolocation"].any()
    with pytest.raises(ValueError, match="`texts` must be a DataFrame with one column.*NaN"):
        model.predict(NEW)


def test_large_inputs_are_sampled(monkeypatch):
    monkeypatch.setattr(training_set, "MAX_EXAMPLES", 40)
    monkeypatch.setattr("keras_mvae.scoring.search.SAMPLE", 120)
    model = fast().fit(INTEREST, unlabeled=PILE)
    assert (len(model.example_rows_), len(model.scorer_.space["landmarks"])) == (40, 160)
    np.testing.assert_allclose(model.pile_scores_, model.decision_function(PILE), atol=1e-4)
    assert model.pile_share_interval_[0] < 0.3 < model.pile_share_interval_[1]


def test_models_reload_in_a_new_process(models, tmp_path):
    (tmp_path / "own.dic").write_text("%\n1 early\n%\na* 1\nb* 1\n")
    full = OneClassTextClassifier(
        encoder=write_checkpoint(tmp_path / "encoder"),
        numeric_columns={"rating": ["stars"]},
        liwc=tmp_path / "own.dic",
        epochs=3,
    ).fit(located(INTEREST, 40), unlabeled=located(PILE, 0))
    assert {"liwc", "rating", "geolocation", "phrasing"} < set(full.mvae_.modalities)
    (tmp_path / "own.dic").unlink()
    table = located(NEW[:20] + PILE[:5], 10)
    table.to_parquet(tmp_path / "table.parquet")
    for name, model in (models | {"full": full}).items():
        model.save(tmp_path / f"{name}.keras")
        content = (tmp_path / f"{name}.keras").read_bytes()
        assert not any(word.encode() in content for word in TOPICS[0] if len(word) > 5)
    printed = run_python(
        "import json, os, sys, pandas as pd\n"
        "from keras_mvae import OneClassTextClassifier as Finder\n"
        "from tests.helpers import word_encoder; os.chdir(sys.argv[1])\n"
        "models = {name: Finder.load(f'{name}.keras', word_encoder if name == 'paper' else None)\n"
        "          for name in ['strict', 'pile', 'paper', 'full']}\n"
        "table = pd.read_parquet('table.parquet')\n"
        "print(json.dumps({n: m.decision_function(table).tolist() for n, m in models.items()}))",
        tmp_path,
    )
    for name, model in (models | {"full": full}).items():
        np.testing.assert_allclose(
            json.loads(printed)[name], model.decision_function(table), atol=1e-5
        )
    config = json.loads(zipfile.ZipFile(tmp_path / "full.keras").read("config.json"))
    assert config["config"]["format_version"] == 3
    with pytest.warns(UserWarning, match="`encoder` has no effect"):
        OneClassTextClassifier.load(tmp_path / "pile.keras", word_encoder)
    with pytest.raises(ValueError, match="callable encoder 'word_encoder'.*pass it again"):
        OneClassTextClassifier.load(tmp_path / "paper.keras")


def test_a_word_that_all_examples_share_is_named_but_not_saved(tmp_path):
    model = fast().fit([f"{text} Zielinski" for text in INTEREST], unlabeled=PILE)
    model.save(tmp_path / "model.keras")
    assert 'contains "zielinski"' in model.verdict_
    assert b"ielinsk" not in (tmp_path / "model.keras").read_bytes()
    assert 'contains "…"' in OneClassTextClassifier.load(tmp_path / "model.keras").verdict_


def test_a_file_with_parts_missing_is_called_damaged(models, tmp_path):
    models["strict"].save(tmp_path / "model.keras")
    state = load_state(tmp_path / "model.keras", "OneClassTextClassifier")
    save_state(
        tmp_path / "model.keras", "OneClassTextClassifier", state | {"scorer": ["PileScorer", {}]}
    )
    with pytest.raises(ModelFileError, match="is damaged"):
        OneClassTextClassifier.load(tmp_path / "model.keras")


def test_works_in_scikit_learns_tools(models):
    pipeline = make_pipeline(FunctionTransformer(list), clone(models["strict"]))
    search = GridSearchCV(
        pipeline,
        {"oneclasstextclassifier__latent_dim": [2]},
        scoring="roc_auc",
        cv=StratifiedKFold(2),
        error_score="raise",
    ).fit(NEW, np.where(IS_INTEREST, 1, -1))
    assert search.best_score_ > 0.95
    assert search.best_estimator_[-1].example_rows_.max() < 100


def test_pickles_for_joblib(model):
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(copy.decision_function(NEW), model.decision_function(NEW))


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, {"interest": []}, "`interest` is empty"),
        ({}, {"interest": INTEREST[:4] * 5}, "at least 10 different.*Received: 4, in 20 rows. Add"),
        ({}, {"unlabeled": INTEREST}, "The pile must hold.*not examples. Received: 0"),
        ({}, {"interest": pd.DataFrame({"body": INTEREST})}, r"column 'text'.*\['body'\]"),
        ({}, {"y": PILE}, "Pass a pile by name"),
        ({}, {"y": [1, 1]}, "same number of rows"),
        ({}, {"interest": located(INTEREST, np.inf)}, r"latitude'\]` must be finite.*row 0"),
        ({}, {"interest": located(INTEREST, 0).assign(latitude="north")}, "must hold numbers"),
        ({"numeric_columns": ["stars"]}, {}, "one column 'stars'. Received: list"),
        ({"numeric_columns": {"words": "stars"}}, {"interest": located(INTEREST, 0)}, "name a mod"),
        ({"recall": 90}, {}, "`recall` must.*Write 90% as 0.9"),
        ({"modalities": ["semantic", "smell"]}, {}, "`modalities` must be one of.*'smell'"),
        ({"epochs": 0}, {}, "`epochs` must be whole and at least 1"),
        ({"nu": 2}, {}, "`nu` must"),
        ({"nu": 0.1}, {}, "`nu` sets the SVDD, which only the paper preset uses"),
        ({"kernel": "linear"}, {}, "`kernel` sets the SVDD"),
        ({"gamma": 0.1}, {}, "`gamma` sets the SVDD"),
        ({"n_clusters": 3}, {}, "`n_clusters` sets the modality 'density'"),
        ({"encoder_prefix": "query: "}, {}, "`encoder_prefix` has no effect"),
        ({}, {"description": "floods"}, "A description needs a pile"),
        ({}, {"sample_weight": range(60)}, "`sample_weight` needs a pile"),
        ({}, {"counter_examples": INTEREST[:1]}, "both examples and counter-examples"),
        ({}, {"unlabeled": PILE, "description": ["floods", " "]}, "must be a text, or a list"),
    ],
)
def test_bad_input_is_refused_before_training(monkeypatch, settings, arguments, message):
    monkeypatch.setattr(MVAE, "fit", None)
    with pytest.raises(ValueError, match=message):
        fast(**settings).fit(**{"interest": INTEREST, **arguments})


def test_default_preset_reads_meaning_across_languages_and_to_the_end():
    dishes = ["soup", "bread", "pasta", "cake", "rice", "fish"]
    ways = ["Bake the {} for ten minutes.", "Add salt and butter to the {}.", "Serve the {} warm."]
    model = OneClassTextClassifier().fit([way.format(dish) for way in ways for dish in dishes])
    cooking = ["Ferva o feijão com alho.", "把鸡蛋和面粉搅拌均匀。", "Fríe la cebolla en aceite."]
    other = ["O senado votou a nova lei.", "股票市场今天大幅下跌。", "El equipo ganó la final."]
    assert (model.decision_function(cooking) > model.decision_function(other)).all()
    opening = "The committee met on Monday and read the minutes of its last meeting. " * 12
    endings = ["Stir the sauce and roast the onions. ", "Shares fell as the bank cut rates. "]
    parts = model.explain([opening + ending * 20 for ending in endings])["semantic"]
    assert parts[0] > parts[1]
