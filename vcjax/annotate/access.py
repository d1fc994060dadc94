"""The token in the page's address, which keeps the machine's other users out."""

import contextlib
import hmac
import secrets

import platformdirs

_BYTES = 32


def token_for(port: int) -> str:
    """It is the same each time for one user and port, so that an open page is let in again after a restart."""
    return hmac.new(_users_secret(), str(port).encode(), "sha256").hexdigest()[:32]


def _users_secret() -> bytes:
    """It is not in the workdir or the cache, which people share. If it cannot be kept, each run has a new one."""
    path, fresh = platformdirs.user_state_path("vcjax") / "page-secret", secrets.token_bytes(_BYTES)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        if len(kept := path.read_bytes()) == _BYTES:
            return kept
        path.write_bytes(fresh)
    return fresh
