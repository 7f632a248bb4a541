"""Let pymatgen and ASE start without the parts of SciPy that they import and seldom use.

Reading a POSCAR otherwise loads scipy.stats, scipy.signal and more, in every process of every
sandbox. Each import below is put off until its first use. Only the importer's own code meets a
stand-in: whoever takes the name from that module gets the real thing. The agent's own imports are
never touched, and HARNESS_EAGER_IMPORTS=1 turns all of this off.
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
# {importer: {package: submodules}}. Those that the deferred imports would have loaded on their
# way, so that a dotted name such as `ase.io.read` reaches them.
IMPLIED = {
    "ase": {"ase": ("calculators", "constraints", "io")},
    "pymatgen.io.vasp.outputs": {
        "pymatgen.core": ("trajectory",),
        "pymatgen.io": ("ase", "wannier90"),
    },
}
_import = builtins.__import__


class Deferred:
    """Stands for what `load()` returns. `path` leads on to a submodule without loading it."""

    def __init__(self, load, path=(), shortcut=None):
        self._load, self._path, self._shortcut = load, path, shortcut

    def __getattr__(self, name):
        if self._path[:1] == (name,):
            return Deferred(lambda: getattr(self._load(), name), self._path[1:])
        return getattr(self._load(), name)

    def __call__(self, *args, **kwargs):
        return (self._shortcut or self._load)()(*args, **kwargs)


class Importer(types.ModuleType):
    """A module that holds stand-ins. It swaps each for the real thing before handing it out."""

    def __getattribute__(self, name):
        value = super().__getattribute__(name)
        if type(value) is Deferred:
            setattr(self, name, value := value._load())
        elif name == "__dict__" and not getattr(self.__spec__, "_initializing", False):
            for key in [key for key, one in value.items() if type(one) is Deferred]:
                getattr(self, key)
        return value


def _imply(package, names):
    """Let `package.name` import that submodule, as if somebody had done so already."""

    class Package(type(package)):
        def __getattr__(self, name):
            if name not in names:
                return super().__getattribute__(name)
            _import(full := f"{self.__name__}.{name}")
            return sys.modules[full]

    package.__class__ = Package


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
    origin = globals.get("__name__") if globals else None
    for package, submodules in IMPLIED.pop(origin, {}).items():
        _import(package)
        _imply(sys.modules[package], submodules)
    names = DEFERRED.get(origin, {}).get(name) if not level else None
    if names is None or tuple(fromlist or ()) != names or (name in sys.modules and name != "scipy"):
        return _import(name, globals, locals, fromlist, level)
    if origin in sys.modules:
        sys.modules[origin].__class__ = Importer
    if not names:
        return Deferred(lambda: _import(name), tuple(name.split(".")[1:]))

    def member(one):
        shortcut = _assignment_solver if one == "linear_sum_assignment" else None
        return Deferred(lambda: getattr(_import(name, None, None, (one,)), one), (), shortcut)

    return types.SimpleNamespace(**{one: member(one) for one in names})


if not os.environ.get("HARNESS_EAGER_IMPORTS"):
    builtins.__import__ = _deferring_import
    gc.set_threshold(50_000)  # an import makes many objects and no garbage
