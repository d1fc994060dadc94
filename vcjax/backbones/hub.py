"""Fetching a file from the Hugging Face hub."""

from pathlib import Path

import huggingface_hub

from vcjax.errors import InputError


def fetch(repository: str, filename: str) -> Path:
    """The path of a repository's file. Only the first call on a machine uses the network."""
    # Left to itself the client asks the hub about every cached file, which stalls on a poor connection.
    cached = huggingface_hub.try_to_load_from_cache(repository, filename)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, filename))
    except Exception as error:  # Its HTTP, Xet and disk errors share no narrower base class.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"Could not download {filename} of {repository} from the Hugging Face hub: {cause}\n"
            f"Get that repository's files another way, and pass the weights as --config.backbone.weights=FILE."
        ) from error
