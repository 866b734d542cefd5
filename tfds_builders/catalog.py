"""The builders by name. Importing them registers them with TFDS."""

from tfds_builders.common.builder import TableBuilder
from tfds_builders.fact_checked_news import fact_checked_news_dataset_builder
from tfds_builders.fake_br import fake_br_dataset_builder
from tfds_builders.fake_news_net import fake_news_net_dataset_builder
from tfds_builders.gdelt_events import gdelt_events_dataset_builder
from tfds_builders.mosei_utterances import mosei_utterances_dataset_builder
from tfds_builders.mosi_utterances import mosi_utterances_dataset_builder
from tfds_builders.moud_utterances import moud_utterances_dataset_builder
from tfds_builders.ravdess import ravdess_dataset_builder
from tfds_builders.relevant_reviews import relevant_reviews_dataset_builder
from tfds_builders.youtube_opinions import youtube_opinions_dataset_builder

BUILDERS: dict[str, type[TableBuilder]] = {
    module.Builder.name: module.Builder
    for module in (
        mosi_utterances_dataset_builder,
        youtube_opinions_dataset_builder,
        moud_utterances_dataset_builder,
        mosei_utterances_dataset_builder,
        ravdess_dataset_builder,
        fake_br_dataset_builder,
        fact_checked_news_dataset_builder,
        fake_news_net_dataset_builder,
        relevant_reviews_dataset_builder,
        gdelt_events_dataset_builder,
    )
}


def find_builder(name: str) -> tuple[type[TableBuilder], str]:
    """Return the builder class and the config's name for "dataset" or "dataset/config"."""
    dataset, _, config = name.partition("/")
    if dataset not in BUILDERS:
        raise ValueError(f"The dataset must be one of {list(BUILDERS)}, but received {dataset!r}.")
    configs = [each.name for each in BUILDERS[dataset].BUILDER_CONFIGS]
    if config and config not in configs:
        raise ValueError(
            f"The config of {dataset} must be one of {configs}, but received {config!r}."
        )
    return BUILDERS[dataset], config or configs[0]
