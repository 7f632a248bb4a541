"""Apart from the readers, so that a grader can catch their errors without loading them."""


class Unclear(ValueError):
    """Why no one value can be read from an answer. It quotes no reference."""


class Unreadable(Exception):
    """The agent's file is missing or malformed, so the criterion fails."""
