import tempfile
from pathlib import Path


def quiet(read):
    from mattools.validate import validate

    with tempfile.TemporaryDirectory() as folder:
        for name in ("INCAR", "POSCAR", "KPOINTS", "POTCAR.spec"):
            Path(folder, name).write_text(read(f"job/{name}"), "utf-8")
        return not validate(folder)
