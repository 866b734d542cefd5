"""The pages of `keras-sal audit` and `keras-sal evaluate`."""

from keras_sal import plots
from keras_sal.diagnostics.auditing import Audit
from keras_sal.diagnostics.candidate import OTHER
from keras_sal.diagnostics.evaluation import Evaluation
from keras_sal.metrics import MEASURES
from keras_zoo_cli.reports.page import Page

_SAL = (
    "SAL stands for Select-Additive Learning. It finds the features that tell speakers apart and "
    "drowns them in noise during training, so that the model learns to do without them."
)


def audit_report(source: str, audit: Audit, evaluation: Evaluation | None) -> Page:
    """`evaluation` is that of the model which `keras-sal fit` would train on the same rows."""
    page = Page("Does a model lean on who is speaking?", f"keras-sal audit, on {source}")
    headline, rest = audit.verdict.split(". ", 1)
    ours = evaluation and f"With the model that keras-sal fit trains: {evaluation.verdict}"
    page.verdict(f"{headline}.", rest, ours or "")
    page.section(
        "Label by speaker",
        "The more the bars differ, the more a model gains by recognising the speaker, and none of "
        "that gain carries over to new people.",
    )
    page.figure("Each speaker's share of each label", plots.label_by_speaker, audit)
    page.section(
        "Which features give the speaker away",
        "A plain model is a simple linear one, with no guard against recognising people. For each "
        "kind of feature, one tries to tell who speaks, and another to tell the label. If that one "
        "does better on known speakers than on new ones, it relies on the speaker. Guessing "
        "means always giving the commonest answer.",
    )
    page.figure("How often each kind of feature is right", plots.speaker_identification, audit)
    page.table(audit.readable_modalities.reset_index(names="Features"))
    page.section(
        "Each speaker's imprint",
        "A row is a speaker and a column a feature. A strong colour means that the feature is far "
        "from usual for this speaker, whatever the label. A shift of 1 is the feature's usual "
        "spread.",
    )
    page.figure("Heat map of speakers by features", plots.speaker_effects, audit)
    page.section(
        "Who is hard for a plain model",
        "How often it gives the right label to a speaker that it has never heard, worst first.",
    )
    page.figure("A plain model's accuracy on each speaker", plots.accuracy_by_speaker, audit)
    if evaluation is not None:
        _add_scores(page, "The model that keras-sal fit trains, on new speakers", evaluation)
    return page


def evaluation_report(source: str, evaluation: Evaluation, model: str | None) -> Page:
    """`model` names the saved model that was scored. Without one, models were cross-validated."""
    title = f"How well does {model} do?" if model else "How well does a model do on new speakers?"
    page = Page(title, f"keras-sal evaluate, on {source}")
    final = evaluation.scores.value[list(evaluation.outputs)[-1]]
    if evaluation.classes is None:
        headline = f"The model's scores are off by {final['mae']:.2f} on average."
    else:
        headline = f"The model gives the right label to {final['accuracy']:.0%} of the utterances."
    turns = "The speakers took turns: each was scored by a model that was trained without them."
    page.verdict(headline, evaluation.verdict, "" if model else turns)
    _add_scores(page, "Scores", evaluation)
    page.section("Speaker by speaker", "The speakers on whom it does worst come first.")
    page.figure("The result for each speaker", plots.accuracy_by_speaker, evaluation)
    return page


def _add_scores(page: Page, heading: str, evaluation: Evaluation) -> None:
    explanation = "The constant guess gives every utterance the same answer."
    if evaluation.scores.low.notna().any():
        explanation += (
            " Lines and brackets show the range in which the figure probably lies for other "
            "speakers like these (a 95% interval)."
        )
    page.section(heading, explanation if OTHER in evaluation.outputs else f"{explanation} {_SAL}")
    page.figure("Each model's main scores", plots.before_and_after, evaluation)
    scores = evaluation.readable_scores.replace(r" \(", "\n(", regex=True)
    page.scores(scores, [one for one in MEASURES.values() if one.name in scores.index])
    if evaluation.classes is not None and evaluation.predictions.label.nunique() > 1:
        page.section(
            "Finding more against being right",
            "Giving a label more readily finds more of the utterances that have it, and lets more "
            "of the rest through. Higher curves are better.",
        )
        page.figure("ROC and precision-recall curves", plots.curves, evaluation)
