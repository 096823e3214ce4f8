"""The error that users are meant to read."""


class UserError(Exception):
    """A problem with a setting or an input. The command prints its message without a traceback."""
