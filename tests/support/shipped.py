"""Graders as files, and a task around one, for the tests of shipping and of hashing."""

from harness import Secret, Task
from support.grader_styles import PACKAGES, STYLES, WITH_LIBRARIES

FILES = {name: {"pkg/main.py": text} for name, text in STYLES.items()} | PACKAGES


LIBRARY_FILES = {name: {"pkg/main.py": text} for name, text in WITH_LIBRARIES.items()}


def task_of(grader, reference=None, **fields):
    return Task(id="t", prompt="t", secret=Secret(grader=grader, reference=reference), **fields)
