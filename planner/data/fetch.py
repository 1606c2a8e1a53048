"""Download one of TrajAir's data sets, check it and unpack its scenes."""

import hashlib
import re
import shutil
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from tqdm import tqdm

from planner import __version__
from planner.data.folder import PROCESSED, find_data_set
from planner.errors import InputError, did_you_mean
from planner.files.archives import check_size
from planner.files.urls import refuse_url

CREDIT = "TrajAir: Patrikar, Moon, Ghosh, Oh and Scherer, CMU AirLab. DOI 10.1184/R1/14866251.v1, CC BY 4.0."
TIMEOUT_S = 30
MAX_DOWNLOAD_BYTES = 16 * 2**30
CHUNK_BYTES = 2**16


class Archive(NamedTuple):
    url: str
    md5: str


_FILES = "https://ndownloader.figshare.com/files"
ARCHIVES = {
    "7days1": Archive(f"{_FILES}/28625121", "ea45667239cc503767dc4baa9d125066"),
    "7days2": Archive(f"{_FILES}/28625118", "076085a72cba1b45ba90357fda666ed4"),
    "7days3": Archive(f"{_FILES}/28625115", "5fee0d141054e7783e74d9f506b6198e"),
    "7days4": Archive(f"{_FILES}/28625112", "14028319829f45ae006f815076a00424"),
    "111_days": Archive(f"{_FILES}/28625106", "50dc9f4d271da435b6f1be2d13e70202"),
}


def fetch_dataset(name: str, out: Path, url: str | None = None, md5: str | None = None) -> Path:
    """Make `out/name/processed_data`, unless it is there, and return `out/name`.

    The folder appears whole or not at all. After a failure or a kill, a second call carries on.
    """
    if name not in ARCHIVES:
        raise InputError(f"there is no data set {name!r}; {did_you_mean(name, ARCHIVES)}")
    url = ARCHIVES[name].url if url is None else url
    md5 = ARCHIVES[name].md5 if md5 is None else md5.lower()
    if not re.fullmatch(r"https?://[^/\s]\S*", url, re.IGNORECASE):
        raise InputError(f"{url!r} is not an http or https address")
    if re.match(r"\w+://[^/@]*(@|:[^?]*@)", url):  # urllib would take it for a port, and print it
        raise InputError("the address may not hold a user's name or a password")
    if not re.fullmatch("[0-9a-f]{32}", md5):
        raise InputError(f"{md5!r} is not an MD5 checksum, which has 32 hexadecimal digits")
    refuse_url(folder := out / name)
    if (folder / PROCESSED).is_dir():
        return folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"{folder}: cannot be a folder, because a file is in the way") from None
    # Hidden names, which no reader of the folder picks up.
    archive = folder / ".download"
    _download(url, archive)
    _verify(archive, md5, url)
    _unpack(archive, folder / ".unpacking").rename(folder / PROCESSED)
    archive.unlink()
    return folder


def _download(url: str, part: Path) -> None:
    """Complete `part`, connecting again for as long as each try gets further than the last."""
    part.touch()
    while True:
        before = part.stat().st_size
        try:
            _request_rest(url, part, before)
            return
        except (OSError, HTTPException) as error:
            if part.stat().st_size <= before:
                cause = error if isinstance(error, HTTPError) else getattr(error, "reason", error)
                raise OSError(f"{url}: the download failed ({cause}); run it again to resume") from None


def _request_rest(url: str, part: Path, have: int) -> None:
    headers = {"User-Agent": f"planner/{__version__}"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        with urlopen(Request(url, headers=headers), timeout=TIMEOUT_S) as response:
            _save(response, part, url)
    except HTTPError as error:
        # Asking for bytes past the end means that nothing is missing.
        if error.code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            raise


def _save(response: HTTPResponse, part: Path, url: str) -> None:
    # A server that ignores Range names no span, and sends the file from its start.
    span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
    start, total = (int(span[1]), int(span[2])) if span else (0, response.length)
    with (
        part.open("r+b") as file,
        tqdm(desc="downloading", initial=start, total=total, unit="B", unit_scale=True, disable=None) as bar,
    ):
        file.truncate(file.seek(start))
        while chunk := response.read1(CHUNK_BYTES):
            check_size(url, total or file.tell(), MAX_DOWNLOAD_BYTES, "a download")
            bar.update(file.write(chunk))
        if total is not None and file.tell() < total:
            raise ConnectionError(f"it stopped at {file.tell():,} of {total:,} bytes")


def _verify(archive: Path, md5: str, url: str) -> None:
    with archive.open("rb") as file:
        found = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if found != md5:
        archive.unlink()
        raise OSError(f"{url}: the download's MD5 checksum is {found}, not {md5}; it was discarded")


def _unpack(archive: Path, staging: Path) -> Path:
    """Unpack the scenes. Only a member's split and last name are used, so none lands outside `staging`."""
    shutil.rmtree(staging, ignore_errors=True)
    scenes, _ = find_data_set(archive)
    for scene in tqdm(scenes, "unpacking", unit="scene", disable=None):
        target = staging / f"{scene.name}.txt"
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(scene.file.read())
    return staging
