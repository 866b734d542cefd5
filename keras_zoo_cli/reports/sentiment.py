"""The page of `keras-sal audit` and `keras-sal evaluate`."""

from typing import Any

from keras_sal import plots
from keras_sal.diagnostics.auditing import Audit
from keras_sal.diagnostics.evaluation import Evaluation
from keras_zoo_cli.reports.page import Page

_HEADINGS = {
    "speaker_accuracy": "names the speaker",
    "speaker_chance": "by chance",
    "random_split": "label, random split",
    "speaker_split": "label, new speakers",
    "majority": "commonest label",
    "leans": "leans on the speaker",
}


def sentiment_report(
    command: str, source: str, audit: Audit | None, evaluation: Evaluation | None
) -> Page:
    """Both analyses, the one that `command` names first."""
    parts: list[tuple[Any, Any]] = [(audit, _add_audit), (evaluation, _add_evaluation)]
    title = "Does a model lean on who is speaking?"
    if command == "evaluate":
        parts, title = parts[::-1], "How well does the model do on new speakers?"
    page = Page(title, f"keras-sal {command}, on {source}")
    for analysis, _ in parts:
        if analysis is not None:
            page.verdict(analysis.verdict)
    for analysis, add in parts:
        if analysis is not None:
            add(page, analysis)
    return page


def _add_audit(page: Page, audit: Audit) -> None:
    page.section(
        "Label by speaker",
        "The more the bars differ, the more a model gains by recognising the speaker.",
    )
    page.figures({"Each speaker's share of each label": plots.label_by_speaker(audit)})
    page.section(
        "Which modality gives the speaker away",
        "A random split has the same speakers on both sides. What it scores above the split by "
        "speaker is lost on new people.",
    )
    page.figures({"Accuracy of each modality": plots.speaker_identification(audit)})
    page.table(audit.modalities.reset_index().rename(columns=_HEADINGS))
    page.section(
        "Speaker effects, h(Z)",
        "How far each speaker shifts each feature, at equal label. Strong columns carry identity.",
    )
    page.figures({"Heat map of speakers by features": plots.speaker_effects(audit)})
    page.section("Accuracy by speaker", "A linear model's accuracy while the speaker is held out.")
    page.figures({"Accuracy on each speaker": plots.accuracy_by_speaker(audit)})


def _add_evaluation(page: Page, evaluation: Evaluation) -> None:
    heading = "Scores" if evaluation.p_value is None else "Before and after SAL"
    page.section(heading, "The intervals hold 95% of the scores when speakers are resampled.")
    page.figures({"Each model's scores, with intervals": plots.before_and_after(evaluation)})
    page.table(evaluation.readable_scores.reset_index())
    if evaluation.classes is not None:
        page.section("ROC and precision-recall curves", "Every threshold, not only the one used.")
        page.figures({"ROC and precision-recall curves": plots.curves(evaluation)})
