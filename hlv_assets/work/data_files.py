"""Finds the file that a `path` in the settings names: in the project, or on the Hugging Face Hub."""

import hashlib
import re
from pathlib import Path
from urllib.parse import unquote

from hlv_assets.errors import HlvError
from hlv_assets.files.records import MAX_FILE_BYTES
from hlv_assets.files.text import check_size, reading
from hlv_assets.store.layout import Layout
from hlv_assets.work.models.identity import add_pins, read_pins

HUB = "hf://"
IDS = "ids of "
"""`HUB` and `IDS` start the names of the entries in `hlv.lock` that are about data."""

_RECORDS = re.compile(r"(?i)\.(?:jsonl?|ndjson|[ct]sv|parquet|xlsx?|ods)(?:\.gz)?$")
_ADDRESS = re.compile(
    r"(?P<name>hf://datasets/(?P<repository>[^/@]+/[^/@]+)(?:@(?P<revision>refs/\w+/\w+|[^/]+))?)/(?P<file>.+)"
)


def locate(path: str, project: Path | Layout) -> Path:
    """A file on the hub is downloaded once. `hlv.lock` pins its commit, so that no upstream push starts work."""
    layout = project if isinstance(project, Layout) else Layout(Path(project))
    if not path.startswith(HUB):
        return layout.root / Path(path).expanduser()
    if not (address := _ADDRESS.fullmatch(path)):
        raise HlvError(
            f"{path}: name one file, as in hf://datasets/OWNER/NAME/FILE or hf://datasets/OWNER/NAME@TAG/FILE."
        )

    from huggingface_hub import hf_hub_download

    locked = read_pins(layout).get(address["name"], {}).get("revision")
    revision = locked or (address["revision"] and unquote(address["revision"]))
    try:
        file = Path(hf_hub_download(address["repository"], address["file"], repo_type="dataset", revision=revision))
    except Exception as error:  # The hub's client raises OS, value and HTTP errors.
        raise HlvError(
            f"{path}: the hub did not give it ({str(error).strip().splitlines()[0]}). Check the name, the file"
            f"{' and the revision in hlv.lock' if locked else ''}; a gated dataset needs HF_TOKEN."
        ) from None
    if not locked and layout.config.exists() and not layout.read_only:
        commit = file.parts[-len(Path(address["file"]).parts) - 1]
        add_pins(layout, {address["name"]: {"revision": commit}})
    return file


def files_in(path: Path) -> list[Path]:
    """The files of records in a folder and in those below it. Any other path stands for itself."""
    if not path.is_dir():
        return [path]
    visible = (each for each in path.rglob("*") if not re.search(r"(?:^|/)[.~]", each.relative_to(path).as_posix()))
    return sorted(each for each in visible if _RECORDS.search(each.name) and each.is_file())


def content_of(path: Path) -> bytes:
    """A digest to remember a file's records by: a run plans many times, and hashing is far quicker than parsing."""
    check_size(path, MAX_FILE_BYTES)
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
