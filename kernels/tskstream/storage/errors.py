"""Why stored state cannot be used. The caller adds which file or record it was."""


class UnreadableFile(Exception):
    """Says what is wrong with it."""


class NewerFile(UnreadableFile):
    """Written by a later release."""
