"""Let pymatgen and ASE start without the parts of SciPy that they import and seldom use.

Reading a POSCAR otherwise loads scipy.stats, scipy.signal and more, in every process of every
sandbox. Each import below is put off until its first use. The agent's own imports are never
touched, and HARNESS_EAGER_IMPORTS=1 turns all of this off.
"""

import builtins
import gc
import os
import sys
import types

# {importer: {module: the names that it only calls or looks into; none for `import module`}}
DEFERRED = {
    "ase.dft": {"scipy.integrate": ("trapezoid",)},
    "ase.neighborlist": {
        "scipy.sparse.csgraph": (),
        "scipy": ("sparse",),
        "scipy.spatial": ("cKDTree",),
    },
    "ase.spacegroup.xtal": {"scipy": ("spatial",)},
    "monty.serialization": {"ruamel.yaml": ("YAML",)},
    "pymatgen.core.spectrum": {"scipy": ("stats",), "scipy.ndimage": ("convolve1d",)},
    "pymatgen.core.structure_matcher": {"scipy.optimize": ("linear_sum_assignment",)},
    "pymatgen.core.surface": {"scipy.cluster.hierarchy": ("fcluster", "linkage")},
    "pymatgen.electronic_structure.dos": {
        "scipy.integrate": ("trapezoid",),
        "scipy.ndimage": ("gaussian_filter1d",),
        "scipy.signal": ("hilbert",),
        "scipy.special": ("expit",),
        "scipy.stats": ("wasserstein_distance",),
    },
    "pymatgen.io.vasp.outputs": {
        "pymatgen.core.trajectory": ("Trajectory",),
        "pymatgen.io.wannier90": ("Unk",),
        "tqdm": ("tqdm",),
    },
    "pymatgen.symmetry.analyzer": {"scipy.cluster": ()},
    "pymatgen.symmetry.bandstructure": {"networkx": ()},
    "pymatgen.symmetry.kpath": {"networkx": ()},
}
_import = builtins.__import__


class Deferred:
    """Stands for what `load()` returns. `path` leads on to a submodule without loading it."""

    def __init__(self, load, path=()):
        self._load, self._path = load, path

    def __getattr__(self, name):
        if self._path[:1] == (name,):
            return Deferred(lambda: getattr(self._load(), name), self._path[1:])
        return getattr(self._load(), name)

    def __call__(self, *args, **kwargs):
        return self._load()(*args, **kwargs)


def _assignment_solver(found=[]):  # noqa: B006 (a cache)
    """StructureMatcher's one need of scipy.optimize is a compiled module that stands alone."""
    if not found:
        from importlib import machinery, util

        folder = os.path.join(os.path.dirname(util.find_spec("scipy").origin), "optimize")
        if spec := machinery.PathFinder.find_spec("scipy.optimize._lsap", [folder]):
            spec.loader.exec_module(module := util.module_from_spec(spec))
        else:
            module = _import("scipy.optimize").optimize
        found.append(module.linear_sum_assignment)
    return found[0]


def _deferring_import(name, globals=None, locals=None, fromlist=(), level=0):
    names = DEFERRED.get(globals.get("__name__"), {}).get(name) if globals and not level else None
    if names is None or tuple(fromlist or ()) != names or (name in sys.modules and name != "scipy"):
        return _import(name, globals, locals, fromlist, level)
    if not names:
        return Deferred(lambda: _import(name), tuple(name.split(".")[1:]))

    def member(one):
        if one == "linear_sum_assignment":
            return Deferred(_assignment_solver)
        return Deferred(lambda: getattr(_import(name, None, None, (one,)), one))

    return types.SimpleNamespace(**{one: member(one) for one in names})


if not os.environ.get("HARNESS_EAGER_IMPORTS"):
    builtins.__import__ = _deferring_import
    gc.set_threshold(50_000)  # an import makes many objects and no garbage
