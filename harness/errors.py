"""What the harness raises. What an agent causes is never one of these: that is data."""


class HarnessError(Exception):
    """The base class. The message is one line that names the cause and, if there is one, a fix."""


class UsageError(HarnessError):
    """The call was wrong: an unknown task, a broken question, a missing key."""


class Unloadable(UsageError):
    """A task's tools or grader, or a value that they refer to, cannot exist in its sandbox."""


class SandboxError(HarnessError):
    """A sandbox, its engine or a grader failed through no fault of the agent's."""

    errno: int | None = None  # if a system call in the guest failed


class Unbuildable(SandboxError):
    """An image that a task brings along cannot be built. Other tasks are played all the same."""


class ModelError(HarnessError):
    """The model's provider failed."""

    status: int | None = None  # of its HTTP reply


class Undecided(SandboxError):
    """Grading failed, and nobody can tell whether the agent's work caused it.

    The episode is an error, but it is never played again and it counts as 0 in means and
    advantages, so that a policy gains nothing by causing one.
    """


class Skipped(HarnessError):
    """Something that the task needs is absent here."""
