"""The textbook method: one SCF run for each structure, with the cutoff and the mesh lowered
together to what an equal share of the time affords."""

import os

from ..inside import pw
from . import files


def act() -> None:
    """Label every structure, and correct the settings by the time that each one took."""
    job = files.Job()
    effort, pace = 0.3, 0.0  # as a share of the reference's, and seconds for a unit of work
    todo = {name: pw.bands(one, 3) for name, one in job.structures.items()}
    for name, structure in job.structures.items():
        if pace:
            effort = min(1, max(0.02, job.left() / sum(todo.values()) / pace))
        began = files.spent()
        # The cost goes as the cutoff to the power 1.5, and as the cube of the mesh's density.
        cutoff, spacing = job.cutoff * effort ** (1 / 3), job.spacing * effort ** (-1 / 6)
        if label := pw.run(pw.reference(structure, cutoff, spacing, 1e-6), os.getcwd()):
            job.hand_in(name, label)
        latest = (files.spent() - began) / todo.pop(name) / effort
        pace = 0.7 * pace + 0.3 * latest if pace else latest
