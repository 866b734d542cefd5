import re

import pytest

from tfds_builders.catalog import BUILDERS


@pytest.mark.parametrize("name", BUILDERS)
def test_a_card_answers_the_usual_questions_for_every_config(name, data_dir):
    info = BUILDERS[name](data_dir=data_dir).info
    for heading in ("Source:", "Licence:", "Labelled by:", "Sizes:", "Checked on:", "Known flaws"):
        assert f"**{heading}**" in info.description
    assert re.match(r"@\w+\{", info.citation)
    for config in BUILDERS[name].BUILDER_CONFIGS:
        assert f"`{config.name}`" in info.description


@pytest.mark.parametrize("name", ["mosi_utterances", "youtube_opinions"])
def test_a_card_states_each_configs_widths(name):
    card = BUILDERS[name].get_metadata().description
    for config in BUILDERS[name].BUILDER_CONFIGS:
        row = re.search(rf"^\| `{config.name}` .*", card, re.MULTILINE)[0]
        assert re.findall(r"\| (\d+)[:,]", row) == [str(w) for w in config.vectors.values() if w]


def test_sentiment_datasets_have_a_speaker_and_call_it_a_proxy():
    for builder in BUILDERS.values():
        card = builder.get_metadata()
        sentiment = "ml.task.sentiment-analysis" in card.tags
        assert ("`speaker` is the video, a proxy" in card.description) == sentiment
        speakers = sentiment or builder.name == "ravdess"  # whose actors are known
        assert {"speaker" in config.fields for config in builder.BUILDER_CONFIGS} == {speakers}


def test_no_plain_column_looks_like_a_feature():
    for builder in BUILDERS.values():
        for config in builder.BUILDER_CONFIGS:
            prefixes = tuple(f"{vector}_" for vector in ("acoustic", "visual", *config.vectors))
            assert not [name for name in config.fields if name.startswith(prefixes)]
