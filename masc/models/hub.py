"""Finds a model's files. A name is the hub's whatever lies in the working folder, which may be a stranger's."""

import logging
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_url, snapshot_download, try_to_load_from_cache

from masc.errors import InputError

log = logging.getLogger(__name__)
_HUB_SECONDS = 5
SETTINGS_FILES = ("*.json", "*.jinja", "*.txt", "*.model")
WEIGHT_FILES = (*SETTINGS_FILES, "model*.safetensors")


def is_folder(source: str) -> bool:
    return source.startswith(("/", ".", "~")) or source.count("/") > 1 or source.endswith("/")


class ModelFiles:
    def __init__(self, source: str) -> None:
        self._source = source
        self._offline = not is_folder(source) and _only_in_cache(source)
        self.revision = ""
        """The hub's commit, once something has been fetched."""

    def fetch(self, patterns: tuple[str, ...]) -> Path:
        """The folder that holds at least these files."""
        if is_folder(self._source):
            if not (folder := Path(self._source).expanduser()).is_dir():
                raise InputError("there is no such folder")
            return folder
        if self._offline:
            folder = Path(str(try_to_load_from_cache(self._source, "config.json"))).parent
        else:
            folder = Path(snapshot_download(self._source, allow_patterns=list(patterns), ignore_patterns=["*/*"]))
        self.revision = folder.name
        return folder


def _only_in_cache(name: str) -> bool:
    """Whether the model is cached and the hub out of reach. The client would retry for each file, for minutes."""
    config = try_to_load_from_cache(name, "config.json")
    if not (isinstance(config, str) and any(Path(config).parent.glob("*.safetensors"))):
        return False
    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=_HUB_SECONDS)
    except Exception:  # Offline mode, no route, a proxy's refusal and a stall each have their own class.
        log.info("The hub does not answer, so the cached copy is used")
        return True
    return False
