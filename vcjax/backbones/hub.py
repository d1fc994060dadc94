"""Fetching a file from the Hugging Face hub."""

import contextlib
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import RemoteEntryNotFoundError

from vcjax.errors import InputError


class AbsentFileError(InputError):
    """The hub has said that there is no such file, which is not the same as failing to answer."""


def fetch(repository: str, filename: str, revision: str) -> Path:
    """The path of a file, in a folder that is named for its commit. Only a machine's first call uses the network."""
    try:
        # Left to itself the client asks the hub about a branch every time, which stalls on a poor connection.
        cached = huggingface_hub.try_to_load_from_cache(repository, filename, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        if cached is None:  # Any other value says that it is known to be absent.
            with contextlib.suppress(RemoteEntryNotFoundError):
                return Path(huggingface_hub.hf_hub_download(repository, filename, revision=revision))
    except Exception as error:  # Its HTTP, Xet and disk errors share no narrower base class.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(_message(repository, filename, revision, cause)) from error
    raise AbsentFileError(_message(repository, filename, revision, "there is no such file"))


def _message(repository: str, filename: str, revision: str, cause: str) -> str:
    return (
        f"Could not download {filename} of {repository}, at revision {revision}, from the Hugging Face hub: {cause}\n"
        f"Get that repository's files another way, and pass the weights as --config.backbone.weights=FILE."
    )
