"""The failure that a shipped folder and gaic-lab both raise for bad input."""


class InputError(Exception):
    """A fault in the user's files, settings or arguments. The command exits with status 2."""


def first_line(error: BaseException) -> str:
    """The start of another library's message, which may run to pages."""
    return str(error).strip().partition("\n")[0]
