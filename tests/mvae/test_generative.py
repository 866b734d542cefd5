"""The MVAE as a generative model, against exact results and on real digits."""

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import kstest, multivariate_normal, norm, poisson
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from keras_mvae import MVAE
from keras_mvae.networks.inputs import ModalityDropout
from keras_mvae.networks.likelihoods import Gaussian

LOADINGS = {"a": np.array([[1.0, -2.0]]), "b": np.array([[0.5]])}
VARIANCES = {"a": 0.5, "b": 0.1}
ROWS = {"a": np.array([[1.0, -1.0], [0.3, 2.0]]), "b": np.array([[0.2], [np.nan]])}


def exact_model(fusion="product_of_experts", **settings):
    """One latent unit seen through linear, Gaussian modalities, with its true posterior."""
    likelihoods = {name: Gaussian(variance) for name, variance in VARIANCES.items()}
    model = MVAE({"a": 2, "b": 1}, (), 1, fusion, likelihoods=likelihoods, **settings)
    for name, expert, output in zip(LOADINGS, model.experts, model.output_layers, strict=True):
        loading = LOADINGS[name]
        output.set_weights([loading, np.zeros(loading.size)])
        kernel = np.hstack([loading.T / np.sum(loading**2), np.zeros_like(loading.T)])
        expert.set_weights([kernel, np.array([0, np.log(VARIANCES[name] / np.sum(loading**2))])])
    return model


def true_log_likelihood():
    loading = np.hstack(list(LOADINGS.values()))
    covariance = loading.T @ loading + np.diag([0.5, 0.5, 0.1])
    both = multivariate_normal(cov=covariance).logpdf([*ROWS["a"][0], *ROWS["b"][0]])
    return np.array([both, multivariate_normal(cov=covariance[:2, :2]).logpdf(ROWS["a"][1])])


def test_with_the_true_posterior_everything_is_exact():
    model = exact_model(beta=7.0)
    np.testing.assert_allclose(model.log_likelihood(ROWS, 1), true_log_likelihood(), rtol=1e-5)
    # E[b | a] = 0.5 * (0.3 - 2 * 2) / (5 + 0.5)
    filled = model.impute(ROWS | {"id": [7, 8]})
    np.testing.assert_allclose(filled["b"], [[0.2], [-1.85 / 5.5]], rtol=1e-5)
    np.testing.assert_allclose(model.impute({"a": ROWS["a"][1:]})["b"], filled["b"][1:], rtol=1e-5)
    assert filled["id"] == [7, 8] and np.isnan(ROWS["b"][1])
    many = {name: np.tile(values, (4000, 1)) for name, values in ROWS.items()}
    logs = model.evaluate(many, batch_size=8000, return_dict=True, verbose=0)
    assert logs["elbo"] == pytest.approx(true_log_likelihood().mean(), abs=0.03), "beta is no part"
    drawn = model.sample(20_000, seed=0)
    np.testing.assert_allclose(np.cov(drawn["a"].T), [[1.5, -2], [-2, 4.5]], atol=0.15)
    np.testing.assert_allclose(model.sample(20_000, noise=False, seed=0)["b"].var(), 0.25, 0.05)


@pytest.fixture(scope="module")
def exact():
    return exact_model()


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=6))
def test_imputing_keeps_what_is_given_and_treats_each_row_alone(exact, gaps):
    rng, gaps = np.random.default_rng(0), np.array(gaps)
    x = {name: rng.normal(size=(len(gaps), w.size)) for name, w in LOADINGS.items()}
    x["a"][gaps[:, 0]] = x["b"][gaps[:, 1]] = np.nan
    filled, alone = exact.impute(x, 2), exact.impute({n: v[-1:] for n, v in x.items()}, 2)
    for name, values in x.items():
        assert np.isfinite(filled[name]).all()
        np.testing.assert_allclose(np.where(np.isnan(values), np.nan, filled[name]), values, 1e-6)
        np.testing.assert_allclose(filled[name][-1:], alone[name], atol=1e-6)


def test_more_samples_close_the_gap_that_a_wrong_posterior_leaves():
    model = exact_model()
    model.experts[0].set_weights([np.zeros((2, 2)), np.zeros(2)])
    many = {name: np.repeat(values[:1], 200, axis=0) for name, values in ROWS.items()}
    one, lots = (model.log_likelihood(many, samples).mean() for samples in (1, 100))
    assert one < lots - 0.5 and lots == pytest.approx(true_log_likelihood()[0], abs=0.03)


def test_encode_takes_absent_modalities_and_gives_the_variance(exact):
    mean, variance = exact.encode({"a": ROWS["a"]}, return_variance=True)
    # The prior has precision 1, and "a" adds 5 / 0.5.
    np.testing.assert_allclose(mean[:, 0], [3 / 5.5, -3.7 / 5.5], rtol=1e-5)
    np.testing.assert_allclose(variance, 1 / 11, rtol=1e-5)
    np.testing.assert_array_equal(exact.encode(ROWS)[1], mean[1])
    with pytest.raises(ValueError, match=r"Received: \['a', 'B'\]. Check the spelling"):
        exact.encode({"a": ROWS["a"], "B": ROWS["b"]})


# The mean and variance of each component for the first row. The experts are N(0.6, 0.1) for "a"
# and N(0.4, 0.4) for "b"; their product has precision 10 + 2.5 and mean (6 + 1) / 12.5.
MIXTURES = {
    "mixture_of_experts": [(0.6, 0.1), (0.4, 0.4)],
    "mixture_of_products_of_experts": [(0.6, 0.1), (0.4, 0.4), (0.56, 0.08)],
}


@pytest.mark.parametrize("fusion", MIXTURES)
def test_a_mixture_follows_its_equations(fusion):
    model, (means, variances) = exact_model(fusion), np.transpose(MIXTURES[fusion])
    rows = {name: np.vstack([x, np.nan * x[:1]]).astype("float32") for name, x in ROWS.items()}
    mean, variance = model.encode(rows, return_variance=True)
    # The second row has only the expert of "a", and the third only the prior.
    np.testing.assert_allclose(mean[:, 0], [means.mean(), -0.74, 0], atol=1e-6)
    np.testing.assert_allclose(variance[:, 0], [variances.mean() + means.var(), 0.1, 1], 1e-5)
    kl = (means**2 + variances - 1 - np.log(variances)) / 2
    assert float(model.infer_latent(rows).kl[0]) == pytest.approx(kl.mean())

    many = {name: np.repeat(values[:1], 20_000, axis=0) for name, values in rows.items()}
    codes = np.ravel(model.infer_latent(many, training=True).code)
    assert kstest(codes, lambda z: norm.cdf(z[:, None], means, variances**0.5).mean(1))[1] > 0.01
    assert kstest(codes, norm(mean[0, 0], variance[0, 0] ** 0.5).cdf)[1] < 1e-4, "not one Gaussian"
    # The weights p(x, z) / q(z) have the mean p(x) only if q is the density of the draws.
    found = logsumexp(model.log_likelihood(many, samples=1), b=1 / 20_000)
    assert found == pytest.approx(true_log_likelihood()[0], abs=0.02)
    np.testing.assert_allclose(model.impute(rows)["b"][:, 0], [0.2, -0.37, 0], atol=1e-6)


def test_a_mixture_with_missing_cells_trains_under_xla():
    """Which is what Keras chooses on a machine with one GPU."""
    model = exact_model("mixture_of_experts")
    model.compile("sgd", jit_compile=True)
    rows = ROWS | {"a": np.array([[1.0, np.nan], [0.3, 2.0]])}
    assert np.isfinite(model.fit(rows, epochs=1, verbose=0).history["loss"]).all()


def test_mopoe_refuses_more_subsets_than_it_can_mix():
    with pytest.raises(ValueError, match="at most 8 modalities. Received: 9"):
        MVAE(dict.fromkeys("abcdefghi", 1), (), 1, "mixture_of_products_of_experts")


def test_a_missing_cell_is_integrated_out(exact):
    row = {"a": np.array([[1.0, np.nan]]), "b": np.array([[0.2]])}
    many = {name: np.repeat(values, 400, axis=0) for name, values in row.items()}
    expected = multivariate_normal(cov=[[1.5, 0.5], [0.5, 0.35]]).logpdf([1.0, 0.2])
    found = logsumexp(exact.log_likelihood(many, samples=100), b=1 / 400)
    assert found == pytest.approx(expected, abs=0.05)
    # E[z | the two known cells] = (1 / 0.5 + 0.5 * 0.2 / 0.1) / (1 + 1 / 0.5 + 0.25 / 0.1)
    np.testing.assert_allclose(exact.impute(row)["a"], [[1, -2 * 3 / 5.5]], rtol=0.01)


def test_training_learns_around_missing_cells():
    rng = np.random.default_rng(0)
    whole = 3 + rng.normal(size=(600, 1)) * np.ones(8) + rng.normal(0, 0.3, (600, 8))
    is_gap = rng.random(whole.shape) < 0.25
    x = {"x": np.where(is_gap, np.nan, whole)}

    def error(**settings):
        settings |= {"projection_dim": 0, "likelihoods": Gaussian(0.09), "seed": 0}
        model = MVAE({"x": 8}, (), 1, **settings)
        model.compile(keras.optimizers.Adam(0.05))
        model.fit(x, epochs=1, steps_per_epoch=800, batch_size=100, verbose=0)
        return np.sqrt(np.mean((model.impute(x)["x"] - whole)[is_gap] ** 2))

    # From the five other cells that a row has on average, the true model errs by this much.
    least = np.sqrt(0.09 + 1 / (1 + 5 / 0.09))
    assert error() < 1.25 * least < error(fill_steps=0)


def test_poisson_counts_match_a_sum_over_the_latent_line():
    model = MVAE({"counts": 3}, (), 1, projection_dim=0, likelihoods="poisson", seed=0)
    slopes, rates = np.array([[0.3, -0.2, 0.1]]), np.array([0.5, 4.0, 30.0])
    model.set_weights([np.zeros_like(weight) for weight in model.get_weights()])
    model.output_layers[0].set_weights([slopes, np.log(rates)])
    grid, row = np.linspace(-6, 6, 601), np.array([[0, 6, 27]])
    log_p = poisson.logpmf(row, rates * np.exp(grid[:, None] * slopes)).sum(1)
    expected = logsumexp(log_p + norm.logpdf(grid), b=0.02)
    found = model.log_likelihood({"counts": np.repeat(row, 100, axis=0)}, 100)
    assert logsumexp(found, b=0.01) == pytest.approx(expected, abs=0.03)
    drawn = model.sample(20_000, seed=0)["counts"]
    assert (drawn % 1 == 0).all()
    np.testing.assert_allclose(drawn.mean(0), rates * np.exp(slopes[0] ** 2 / 2), rtol=0.03)
    huge = model.fit({"counts": 10_000 * row}, epochs=2, verbose=0).history["loss"]
    assert huge[1] < huge[0], "large counts neither overflow nor stall it"


def test_discrete_likelihoods_match_a_sum_over_the_latent_line():
    kinds = {"tags": "bernoulli", "kind": "categorical"}
    model = MVAE({"tags": (2, 2), "kind": 3}, (), 1, likelihoods=kinds, seed=0)
    row = {"tags": np.array([[[1, 0], [0, 1]]]), "kind": np.array([[0, 1, 0]])}
    grid = np.linspace(-6, 6, 601, dtype="float32")
    tags, kind = (np.asarray(model.decode(grid[:, None])[name]) for name in kinds)
    log_p = np.log(np.where(row["tags"], tags, 1 - tags)).sum((1, 2)) + np.log(kind[:, 1])
    rows = {name: np.repeat(values, 100, axis=0) for name, values in row.items()}
    expected = logsumexp(log_p + norm.logpdf(grid), b=0.02)
    assert logsumexp(model.log_likelihood(rows, 50), b=0.01) == pytest.approx(expected, abs=0.05)
    drawn, shares = model.sample(5000, seed=0), norm.pdf(grid) * 0.02
    assert set(np.unique(drawn["tags"])) == {0, 1} and (drawn["kind"].sum(1) == 1).all()
    np.testing.assert_allclose(drawn["kind"].mean(0), shares @ kind, atol=0.03)
    np.testing.assert_allclose(drawn["tags"].mean(0), np.tensordot(shares, tags, 1), atol=0.03)


def test_a_learned_variance_finds_each_columns_noise():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 1)) * [1, 1, 1, 1] + rng.normal(size=(2000, 4)) * [0.3, 0.3, 0.6, 1]
    model = MVAE({"x": 4}, (), 1, projection_dim=0, likelihoods=Gaussian("learned"), seed=0)
    model.compile(keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.05, 1000)))
    model.fit({"x": x}, epochs=1, steps_per_epoch=1000, batch_size=100, verbose=0)
    np.testing.assert_allclose(model.likelihoods["x"].variance, [0.09, 0.09, 0.36, 1], rtol=0.25)


def test_dropout_hides_modalities_at_its_rate_but_never_the_last():
    present = np.tile([[True, True, True], [True, False, False]], (4000, 1))
    layer = ModalityDropout(0.4, seed=0)
    kept = np.asarray(layer(present, training=True))
    assert kept.any(1).all() and not kept[~present].any()
    np.testing.assert_allclose(kept[::2].mean(0), 0.6 + 0.4**3 / 3, atol=0.03)
    np.testing.assert_array_equal(layer(present), present)


def test_with_dropout_the_average_skips_what_is_missing_and_a_label_weighs_as_much_as_the_rest():
    x = {"a": np.full((1, 4), 2.0), "label": np.full((1, 2), np.nan)}
    for dropout, mean, weight in (0.0, 4, 1), (0.4, 8, 4):
        kinds = {"label": "categorical"}
        model = MVAE({"a": 4, "label": 2}, (), 1, likelihoods=kinds, modality_dropout=dropout)
        model.set_weights([np.zeros_like(values) for values in model.get_weights()])
        model.projections[0].kernel.assign(np.eye(4))
        model.bottleneck.mean.kernel.assign(np.ones((4, 1)))
        assert model.encode(x).item() == mean
        model.compile(run_eagerly=True)
        logs = model.evaluate(x | {"label": np.eye(2)[:1]}, return_dict=True, verbose=0)
        assert logs["reconstruction"] == pytest.approx(16 + weight * np.log(2))
        assert logs["elbo"] + logs["kl"] == pytest.approx(-16 - 2 * np.log(np.pi) - np.log(2))


def test_samples_follow_the_global_seed():
    def draw(seed):
        keras.utils.set_random_seed(seed)
        return model.sample(2)["a"].tolist()

    model = exact_model()
    assert draw(0) == draw(0) != draw(1)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {
            "fusion": "product_of_experts",
            "hidden_dims": 128,
            "latent_dim": 16,
            "activation": "relu",
        },
    ],
    ids=["defaults", "product of experts"],
)
def test_digits_are_labelled_and_drawn(settings):
    images, labels = load_digits(return_X_y=True)
    known, new, y, y_new = train_test_split(images / 16, labels, random_state=0)
    kinds = {"image": "bernoulli", "label": "categorical"}
    model = MVAE(
        {"image": 64, "label": 10}, likelihoods=kinds, modality_dropout=0.4, seed=0, **settings
    )
    model.fit({"image": known, "label": np.eye(10)[y]}, epochs=30, verbose=0)
    guessed = model.impute({"image": new, "label": np.full((len(new), 10), np.nan)})["label"]
    assert (guessed.argmax(1) == y_new).mean() >= 0.9
    drawn = model.impute({"label": np.eye(10)})["image"]
    assert SVC().fit(known, y).predict(drawn).tolist() == list(range(10))


def test_a_callback_changes_beta_and_a_subclass_adds_a_term_with_targets():
    class Guided(MVAE):
        def compute_row_losses(self, x, y, y_pred, training):
            return super().compute_row_losses(x, y, y_pred, training) + y * self.latent.kl

    model = Guided({"a": 2, "b": 1}, (), 1, beta=0.0, seed=0)
    model.compile(keras.optimizers.SGD(0.0))
    anneal = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda epoch, logs: setattr(model, "beta", 3.0 * epoch)
    )
    logs = model.fit(ROWS, [10.0, 10.0], epochs=2, callbacks=[anneal], verbose=0).history
    weights = (np.array(logs["loss"]) - logs["reconstruction"]) / logs["kl"]
    np.testing.assert_allclose(weights, [10, 13], rtol=1e-4)
    assert model.get_config()["beta"] == 3


def test_targets_losses_and_metrics_skip_what_is_missing():
    model = exact_model()
    model.set_weights([np.zeros_like(weight) for weight in model.get_weights()])
    model.compile(
        loss={"a": "mae"}, loss_weights={"b": 10}, metrics={"b": ["mae"]}, run_eagerly=True
    )
    logs = model.evaluate(ROWS, {"a": np.full((2, 2), 3.0)}, return_dict=True, verbose=0)
    assert logs["reconstruction"] == pytest.approx(3 + 10 * 0.2**2 / (2 * 0.1) / 2)
    assert logs["b_mae"] == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"likelihoods": {"c": "bernoulli"}}, "key of likelihoods.*'a', 'b'. Received: 'c'"),
        ({"likelihoods": "gamma"}, "must be one of 'gaussian'"),
        ({"likelihoods": "poisson"}, r"x\['a'\]` must hold whole numbers.*-1"),
        ({"likelihoods": "bernoulli"}, r"x\['a'\]` must lie between 0 and 1"),
        ({"likelihoods": "categorical"}, r"x\['a'\]` must be one-hot"),
        ({"likelihoods": "bernoulli", "variational": False}, "needs `variational=True`"),
        ({"fusion": "product_of_experts", "projection_dim": 4}, "has no projections"),
        ({"modality_dropout": 1.5}, "between 0 and 1"),
        ({"hidden_dims": (4, 0)}, "`hidden_dims` must hold whole numbers"),
        ({"decoders": {"a": keras.layers.Dense(3)}}, r"to the shape \(2,\).*gives \(3,\)"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        MVAE({"a": 2, "b": 1}, **settings).encode(ROWS)
