"""The one exception that capmend raises on purpose."""


class CapmendError(Exception):
    """Bad input or a missing resource. The message is one line that names the cause."""
