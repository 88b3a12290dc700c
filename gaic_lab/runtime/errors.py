"""The failure that a shipped folder and gaic-lab both raise for bad input."""


class InputError(Exception):
    """A fault in the user's files, settings or arguments. The command exits with status 2."""
