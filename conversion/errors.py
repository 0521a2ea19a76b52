"""The one error that users are meant to read."""


class InputError(ValueError):
    """Input was refused. The message names the cause, the value and the next step."""
