"""The ways in which work stops."""


class Fatal(Exception):
    """Needs a person. Its text is one line that says what is wrong and what to do."""


class Unavailable(Fatal):
    """A service is not answering. That ends a command at its start; a running worker waits."""


class Aborted(Exception):
    """A transaction may not have committed, so the tasks in it must be rebuilt."""
