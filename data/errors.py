"""The one exception for faults that the user can mend."""


class InputError(ValueError):
    """Bad input or a damaged file. The command line prints the message alone and exits 2."""
