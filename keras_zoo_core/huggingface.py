"""Finds a model's files in a local folder or on huggingface.co. They are read as data only."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

GRANITE = "ibm-granite/granite-embedding-107m-multilingual"
MPNET = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DISTILUSE = "sentence-transformers/distiluse-base-multilingual-cased-v1"
ROBERTA_LARGE = "FacebookAI/roberta-large"
DEBERTA_ZERO_SHOT = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
WHISPER_BASE = "openai/whisper-base"
WHISPER_SMALL = "openai/whisper-small"
WHISPER_TINY = "openai/whisper-tiny"
SEGMENTATION = "onnx-community/pyannote-segmentation-3.0"

# Unless a revision is given, these names mean these commits, whatever their owners upload later.
PINNED = {
    GRANITE: "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    MPNET: "4328cf26390c98c5e3c738b4460a05b95f4911f5",
    MINILM: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    DISTILUSE: "826fee3d516ebb14987355af373f5b69101c7006",
    ROBERTA_LARGE: "722cf37b1afa9454edce342e7895e588b6ff1d59",
    DEBERTA_ZERO_SHOT: "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8",
    WHISPER_BASE: "e37978b90ca9030d5170a5c07aadb050351a65bb",
    WHISPER_SMALL: "973afd24965f72e36ca33b3055d56a652f456b4d",
    WHISPER_TINY: "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    SEGMENTATION: "733a93b6473d019a773298e08cefa686894b1854",
}
# The optional files that pinned commits lack, so that a copied snapshot opens without a network.
_PLAIN = ("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json")
_ABSENT = {
    PINNED[GRANITE]: ("config_sentence_transformers.json", "2_Normalize/config.json"),
    PINNED[ROBERTA_LARGE]: _PLAIN,
    PINNED[DEBERTA_ZERO_SHOT]: _PLAIN,
}

Config = dict[str, Any]  # the content of a JSON file


@contextmanager
def _fetching(name: str, file: str, argument: str) -> Iterator[None]:
    from httpx2 import HTTPError
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    try:
        yield
    except (OSError, ValueError, HTTPError, CachedRepoTreeNotFoundError) as error:
        raise ValueError(
            f"`{argument}` must be a folder or a model on huggingface.co. Received: {name!r}, "
            f"whose {file} could not be fetched ({type(error).__name__}). Check the name and the "
            "connection, or pass a folder that holds the model."
        ) from error


def _download_listing(name: str, revision: str | None) -> Path:
    """Cache the list of a model's files, and its config.json. Returns the commit's folder."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    with disable_progress_bars():  # It draws this one even in a log.
        return Path(snapshot_download(name, revision=revision, allow_patterns="config.json"))


@dataclass(frozen=True)
class ModelFiles:
    """One version of a model. Each file is downloaded when it is first asked for.

    `commit` is None for a local folder, and `argument` is what error messages call the model.
    """

    name: str
    commit: str | None
    folder: Path
    argument: str

    def has(self, file: str) -> bool:
        """Whether the model has this file. Absent from the cache is not absent from the model."""
        if (self.folder / file).is_file():
            return True
        if self.commit is None or file in _ABSENT.get(self.commit, ()):
            return False
        import huggingface_hub as hub

        if hub.try_to_load_from_cache(self.name, file, revision=self.commit) is not None:
            return False  # The cache has noted that there is no such file.
        with _fetching(self.name, file, self.argument):
            try:
                listing = hub.get_cached_repo_tree(self.name, revision=self.commit)
            except hub.errors.CachedRepoTreeNotFoundError:
                _download_listing(self.name, self.commit)
                listing = hub.get_cached_repo_tree(self.name, revision=self.commit)
        return any(entry.path == file for entry in listing)

    def require(self, *files: str) -> None:
        """Refuse a model that lacks any of these files, without downloading them."""
        if missing := [file for file in files if not self.has(file)]:
            raise ValueError(
                f"`{self.argument}` must be a checkpoint with safetensors weights. Received: "
                f"{self.name!r}, which lacks {', '.join(missing)}. Export it again with "
                "`save_pretrained`."
            )

    def path(self, file: str) -> Path:
        self.require(file)
        if not (self.folder / file).is_file():
            from huggingface_hub import hf_hub_download

            with _fetching(self.name, file, self.argument):
                hf_hub_download(self.name, file, revision=self.commit)
        return self.folder / file

    def read_json(self, file: str, default: Any = None) -> Any:
        """The file's content, or `default`, if one is given, when the model has no such file."""
        if default is not None and not self.has(file):
            return default
        path = self.path(file)
        try:
            return json.loads(path.read_bytes())
        except ValueError as error:
            raise ValueError(
                f"`{self.argument}` has a damaged file: {path} is not JSON ({error})."
            ) from error


def find_model(name: str, revision: str | None = None, argument: str = "encoder") -> ModelFiles:
    """Locate a local folder, or a commit on huggingface.co. Only its config.json is downloaded.

    An earlier download is preferred, so that later runs need no network and keep their commit.
    """
    folder = Path(name).expanduser()
    if folder.is_dir():
        return ModelFiles(str(folder.resolve()), None, folder.resolve(), argument)
    from huggingface_hub import try_to_load_from_cache

    revision = revision or PINNED.get(name)
    with _fetching(name, "config.json", argument):
        config = try_to_load_from_cache(name, "config.json", revision=revision)
        folder = (
            Path(config).parent if isinstance(config, str) else _download_listing(name, revision)
        )
    return ModelFiles(name, folder.name, folder, argument)
