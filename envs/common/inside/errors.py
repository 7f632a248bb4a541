"""Apart from the readers, so that a grader can catch their error without loading them."""


class Unclear(ValueError):
    """Why no one value can be read from an answer. It quotes no reference."""
