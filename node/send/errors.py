"""How sending can go wrong."""


class TransientError(Exception):
    """A later attempt may succeed."""


class PermanentError(Exception):
    """No attempt will succeed until someone changes something."""
