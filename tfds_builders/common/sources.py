"""Describe a source file, then find it in a folder or download it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from keras_zoo_core.files import atomic_output
from tfds_builders.common.downloads import download
from tfds_builders.common.errors import SourceError


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Source:
    """One file or archive that a config reads.

    Parameters
    ----------
    name : str
        The file's name, or a glob pattern. It is looked for at any depth of the source folder.
    url : str, optional
        Where it is downloaded from. Its checksum is looked up in the builder's checksums.tsv.
    origin : str
        Where to get it, for a file without `url`.
    also : tuple of str
        Patterns tried after `name`. One that ends in "/" names a folder inside the unpacked
        archive, and yields that folder's parent.
    unpinned : tuple of str
        Patterns tried last, for files of the same layout to which the checksum does not apply.
    checksum, digest
        The expected value of ``digest(path)``, where checksums.tsv cannot hold it.
    optional : bool
        The reader gets None when the file is absent.
    many : bool
        The reader gets a list of every file that matches.
    """

    name: str
    url: str | None = None
    origin: str = ""
    also: tuple[str, ...] = ()
    unpinned: tuple[str, ...] = ()
    checksum: str | None = None
    digest: Callable[[Path], str] = sha256
    optional: bool = False
    many: bool = False

    def find(self, folder: Path) -> list[Path]:
        """Return the matches of the first pattern that has any; `folder` may be the file itself."""
        for pattern in (self.name, *self.also, *self.unpinned):
            unpacked = pattern.endswith("/")
            candidates = [folder] * folder.match(pattern) + sorted(folder.rglob(pattern))
            found = [
                path.parent if unpacked else path
                for path in candidates
                if path.is_dir() == unpacked and path.exists() and not path.name.startswith("._")
            ]
            if found:
                return found if self.many else [self._nearest(found)]
        return []

    def fetch(self, target: Path, folder: Path) -> Path:
        """Download the file to `target`, which exists only once it is whole and checked."""
        if self.url is None:
            raise SourceError(self.instructions(folder))
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                with atomic_output(target) as partial:
                    download(self.url, Path(partial))
                    self.verify(Path(partial), "The download")
            except (OSError, SourceError) as error:
                raise SourceError(
                    f"Could not download {self.name}: {error}\n{self.instructions(folder)}"
                ) from error
        return target

    def is_pinned(self, path: Path) -> bool:
        return path.name == self.name or not any(map(path.match, self.unpinned))

    def verify(self, path: Path, subject: str, remedy: str = "") -> None:
        if self.checksum and (found := self.digest(path)) != self.checksum:
            raise SourceError(
                f"{subject} differs from the published {self.name}: its checksum must be "
                f"{self.checksum}, but is {found}.{remedy}"
            )

    def instructions(self, folder: Path) -> str:
        return (
            f"{self.name} is not in {folder}. Get it from {self.origin or self.url} and put it "
            "there, or name the folder that holds it (--from FOLDER, or source_folder=)."
        )

    def _nearest(self, paths: list[Path]) -> Path:
        first, *others = sorted(paths, key=lambda path: len(path.parts))
        if others and len(others[0].parts) == len(first.parts):
            raise SourceError(
                f"Both {first} and {others[0]} could be {self.name}. Name a folder that holds "
                "only one of them."
            )
        return first
