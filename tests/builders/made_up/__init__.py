"""Made-up source files in each dataset's documented layout. Nothing here is real data."""

from tests.builders.made_up import mosi, one_class, opinions, ravdess

WRITERS = {
    "mosi_utterances": mosi.write_mosi,
    "mosei_utterances": mosi.write_labels,
    "youtube_opinions": opinions.write_youtube,
    "moud_utterances": opinions.write_moud,
    "ravdess": ravdess.write_ravdess,
    "fake_br": one_class.write_fake_br,
    "fact_checked_news": one_class.write_fact_checked_news,
    "fake_news_net": one_class.write_fake_news_net,
    "relevant_reviews": one_class.write_reviews,
    "gdelt_events": one_class.write_events,
}
