import gzip
import io
import tarfile
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders.made_up.files import tarred, write_files, zipped
from tfds_builders import SourceError
from tfds_builders.common import archives

FILES = {"top/docs/a.txt": b"first " * 40, "top/docs/b.txt": b"second", "top/c.md": b"third"}
TEXTS = r"docs/\w+\.txt"
each_packing = pytest.mark.parametrize("pack", [zipped, tarred])


def stored(folder, contents):
    return write_files(folder, {"archive": contents}) / "archive"


def read(source, pattern=TEXTS):
    return {match[0]: contents for match, contents in archives.read_members(source, pattern)}


def test_a_folder_a_zip_and_a_tar_read_alike(tmp_path):
    clutter = {"__MACOSX/docs/._a.txt": b"x", "top/mydocs/d.txt": b"x"}
    forms = [
        write_files(tmp_path / "folder", FILES),
        stored(tmp_path / "zip", zipped(FILES | clutter)),
        stored(tmp_path / "tar", tarred(dict(reversed(FILES.items())), "xz")),
    ]
    for form in forms:
        assert read(form, r"docs/[^/]+") == {"docs/a.txt": b"first " * 40, "docs/b.txt": b"second"}
    digests = {archives.digest_members(form, TEXTS) for form in forms}
    changed = stored(tmp_path, zipped(FILES | {"top/docs/b.txt": b"Second"}))
    assert len(digests) == 1
    assert archives.digest_members(changed, TEXTS) not in digests


@each_packing
@pytest.mark.parametrize("name", ["../out.txt", "a/../../out.txt", "..\\out.txt", "{}/out.txt"])
def test_an_archive_cannot_write_outside_its_folder(tmp_path, pack, name):
    archive = stored(tmp_path, pack({name.format(tmp_path): b"x"}))
    with pytest.raises(SourceError, match="points outside the archive's folder"):
        archives.unpack_members(archive, ".*", tmp_path / "inside")
    assert list(tmp_path.iterdir()) == [archive]


def test_a_link_is_not_followed(tmp_path):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        link = tarfile.TarInfo("docs/a.txt")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private")
        tar.addfile(link)
    with pytest.raises(SourceError, match="is a link or a device"):
        archives.unpack_members(stored(tmp_path, buffer.getvalue()), TEXTS, tmp_path / "inside")


@each_packing
@pytest.mark.parametrize(
    ("limit", "enough", "message"),
    [
        ("MAX_MEMBERS", 3, "at most 2 members"),
        ("MAX_ARCHIVE_BYTES", 251, "at most 250 unpacked bytes"),
        ("MAX_FILE_BYTES", 240, "at most 239 bytes in top/docs/a.txt"),
    ],
)
def test_limits(tmp_path, monkeypatch, pack, limit, enough, message):
    archive = stored(tmp_path, pack(FILES))
    monkeypatch.setattr(archives, limit, enough)
    assert len(read(archive)) == 2
    monkeypatch.setattr(archives, limit, enough - 1)
    with pytest.raises(SourceError, match=message):
        read(archive)


def test_an_oversized_zip_is_refused_before_any_member_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_ARCHIVE_BYTES", 250)
    with pytest.raises(SourceError, match="at most 250"):
        next(archives.read_members(stored(tmp_path, zipped(FILES)), TEXTS))


def test_a_gzip_file_is_not_unpacked_past_the_limit(tmp_path, monkeypatch):
    write_files(tmp_path, {"big.gz": gzip.compress(bytes(3 * 2**20))})
    monkeypatch.setattr(archives, "MAX_FILE_BYTES", 10_000)
    with pytest.raises(SourceError, match="found 1,048,576 or more"):
        archives.read_file(tmp_path / "big.gz")


def test_a_damaged_tar_header_does_not_silently_end_the_archive(tmp_path):
    contents = tarred(FILES, "").replace(b"docs/b.txt", b"docs/X.txt")
    with pytest.raises(SourceError, match="is damaged or is not an archive"):
        read(stored(tmp_path, contents))


def test_a_zip_with_a_bad_offset_is_named(tmp_path):
    contents = zipped(FILES)
    with pytest.raises(SourceError, match="archive is damaged"):
        read(stored(tmp_path, contents[:-4] + b"\x7f" + contents[-3:]))


@each_packing
@given(share=st.floats(0.01, 0.99))
def test_a_truncated_archive_is_read_whole_or_refused(tmp_path_factory, pack, share):
    whole = pack(FILES)
    archive = stored(tmp_path_factory.mktemp("cut"), whole[: int(share * len(whole))])
    with suppress(SourceError):
        assert len(read(archive)) == 2
