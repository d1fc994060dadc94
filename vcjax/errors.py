"""The one error that users are meant to see."""

# The system's errors that a wrong path causes, unlike a full or failing disk.
PATH_FAULTS = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError)


class InputError(ValueError):
    """A fault in what the user supplied. The message names the file or field, and the cause.

    The command line prints it without a traceback and exits with status 2.
    """


def require_range(field: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{field} must be from {low} to {high}, not {value}.")
