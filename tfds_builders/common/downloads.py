"""Fetch one file.

TFDS's download manager has no time-out and no size limit, and retries a dead host for over three
minutes. Dead hosts are the usual failure with these datasets, so the user should hear at once.
"""

from pathlib import Path

from tqdm import tqdm

from tfds_builders.common import archives
from tfds_builders.common.errors import SourceError

TIMEOUT_SECONDS = 20


def github_file(repository: str, commit: str, path: str) -> str:
    return f"https://raw.githubusercontent.com/{repository}/{commit}/{path}"


def github_archive(repository: str, commit: str) -> str:
    return f"https://github.com/{repository}/archive/{commit}.zip"


def drive_file(identifier: str) -> str:
    return f"https://drive.usercontent.google.com/download?id={identifier}&confirm=t"


def download(url: str, target: Path) -> None:
    import requests  # Slow to import, and every import of the model packages comes here.

    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise SourceError("The host sent a web page (a quota or sign-in notice?) instead.")
        announced = int(response.headers.get("Content-Length", 0))
        archives.require_within(announced, archives.MAX_ARCHIVE_BYTES, "bytes in a download")
        progress = tqdm(desc=url[-40:], total=announced, unit="B", unit_scale=True, disable=None)
        with progress, target.open("wb") as file:
            for chunk in response.iter_content(2**20):
                progress.update(file.write(chunk))
                archives.require_within(
                    file.tell(), archives.MAX_ARCHIVE_BYTES, "bytes in a download"
                )
