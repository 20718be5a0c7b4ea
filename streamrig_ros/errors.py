"""The errors that a user can fix."""


class InputError(Exception):
    """Bad input. The message names the file or topic, the cause and the fix, and is shown without a traceback."""


class MissingError(InputError):
    """Input that is absent, and that a live system may yet receive."""
