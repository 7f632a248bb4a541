"""The textbook method: pw.x at half the cutoff and with a looser threshold,
for one structure after another until the time is up."""

import os

from ..inside import pw
from . import files


def act() -> None:
    """Label as many structures as the time allows, formula by formula."""
    job = files.Job()
    for name, structure in job.structures.items():
        if job.left() < 0.3:
            return
        given = pw.reference(structure, job.cutoff / 2, job.spacing, 1e-4)
        if label := pw.run(given, os.getcwd()):
            job.hand_in(name, label)
            job.save()
