"""The one error that users are meant to see."""


class InputError(ValueError):
    """A fault in what the user supplied. The message names the file or field, and the cause.

    The command line prints it without a traceback and exits with status 2.
    """
