"""The ways in which a request can end without an answer."""


class InputError(ValueError):
    """Bad input, or input past a limit. The message names the option and the mend."""


class UnknownKeyError(InputError):
    """A problem file has a key that the command does not take."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


class NoBoundError(InputError):
    """Nothing could be proved, though the input may be sound. The message says what stood in the way."""


class NotApplicableError(Exception):
    """A method's theorem says nothing about this problem. The message is the reason."""


def quoted(text: object) -> str:
    """A user's text, short and printable, for a message."""
    whole = str(text)
    return repr(whole if len(whole) <= 60 else whole[:57] + "...")
