"""What each VASP tag may be. A tag that is not named here only affects output or speed."""

from __future__ import annotations

import math

GRIDS = ("NGX", "NGY", "NGZ", "NGXF", "NGYF", "NGZF")
POSITIVE = (
    *("ENCUT", "ENAUG", "KSPACING", "NELM", "NBANDS", "NEDOS", "NCORE", "NPAR", "KPAR"),
    *("NSIM", "NBLOCK", "KBLOCK", "NELECT", *GRIDS),
)
NOT_NEGATIVE = ("EDIFF", "NSW", "POTIM", "SIGMA", "TEBEG", "TEEND", "NELMIN")
WHOLE = ("NSW", "NELM", "NELMIN", "NELMDL", "NBANDS", "NBLOCK", "NCORE", "NPAR", "KPAR", "LMAXMIX")
NUMBERS = (
    *("EDIFFG", "NUPDOWN", "DIPOL", "SAXIS", "SMASS", "EPSILON"),
    *("ALDAX", "AGGAX", "AMGGAX", "ALDAC", "AGGAC", "AMGGAC"),
)
CHOICES = {
    "ISPIN": (1, 2),
    "IBRION": (-1, 0, 1, 2, 3, 5, 6, 7, 8, 11, 12, 40, 44),
    "ISIF": range(9),
    "ISTART": range(4),
    "ICHARG": (0, 1, 2, 4, 5, 10, 11, 12),
    "ISYM": range(-1, 4),
    "LDAUTYPE": range(1, 5),
    "ISMEAR": (-15, -14, *range(-5, 11)),
    "IDIPOL": range(5),
    "IMIX": (0, 1, 2, 4),
    "LORBIT": (0, 1, 2, 5, *range(10, 15)),
    "IVDW": (*range(5), *range(10, 16), 20, 21, 26, 202, 263),
}
LOGICALS = (
    *("LDAU", "LSORBIT", "LNONCOLLINEAR", "LHFCALC", "LWAVE", "LCHARG", "LASPH", "LDIPOL"),
    *("LVHAR", "LVTOT", "LELF", "LAECHG", "ADDGRID", "LPLANE", "LORBMOM", "LUSE_VDW", "KGAMMA"),
)

# Numerical settings: far wider than anyone's habits, so that only a spoilt run falls outside.
SOUND = {
    "EDIFF": (1e-12, math.inf),  # its upper bound depends on the number of atoms
    "ENCUT": (0, 2000),  # its lower bound depends on the elements
    "ENMAX": (200, 2000),
    "ENAUG": (200, 10_000),
    "EBREAK": (0, 1e-3),
    "DEPER": (0, 0.9),
    "WEIMIN": (0, 0.05),
    "AMIX": (0.005, 1),
    "AMIX_MAG": (0.005, 4),
    "BMIX": (1e-8, 10),
    "BMIX_MAG": (1e-8, 10),
    "AMIN": (0, 1),
    "IMIX": (1, 4),
    "TIME": (0.01, 2),
    "SYMPREC": (1e-12, 0.01),
    "ROPT": (-0.01, 3),
    "LMAXMIX": (2, 8),
    "LMAXPAW": (2, 12),
    "KSPACING": (0.01, math.inf),
    "NBANDS": (1, 50_000),
    "MAGMOM": (-12, 12),
    "LDAUL": (-1, 3),
    "LDAUU": (0, 15),
    "LDAUJ": (0, 15),
    "PMASS": (0.1, 1e5),
    "HFSCREEN": (0, 0.6),
    "AEXX": (0, 0.6),
    "VDW_S6": (0, 2),
    "VDW_S8": (-1, 5),
    "VDW_SR": (0.5, 2),
    "VDW_A1": (-0.5, 1.5),
    "VDW_A2": (0, 10),
    "VDW_D": (5, 50),
    "VDW_RADIUS": (8, 1000),
    "ML_CTIFOR": (0, 0.5),
    # The steps of the VTST optimisers.
    "MAXMOVE": (0.005, 2),
    "TIMESTEP": (0.001, 2),
    "FTIMEMAX": (0.001, 10),
    "SDALPHA": (1e-4, 1),
    "INVCURV": (1e-4, 1),
    "FDSTEP": (1e-5, 0.5),
}

# Tags that make it another system or another calculation, with the values that leave it alone.
NEUTRAL: dict[str, tuple[float | bool | str, ...]] = {
    **dict.fromkeys(("ZVAL", "FERWE", "FERDO", "SMEARINGS"), ()),
    **dict.fromkeys(("PSTRESS", "EFIELD", "EFIELD_PEAD", "BEXT", "EFOR", "QSPIRAL"), (0.0,)),
    **dict.fromkeys(("I_CONSTRAINED_M", "IMAGES", "ICHAIN", "OFIELD_KAPPA"), (0.0,)),
    **dict.fromkeys(("LSPIRAL", "LZEROZ", "LSOL", "LPARD", "LBERRY", "LTHOMAS"), (False,)),
    **dict.fromkeys(("PHON_LMC", "LMODELHF", "LRHFCALC"), (False,)),
    **dict.fromkeys(("VCA", "SCALEE", "XC_C"), (1.0,)),
    "EFERMI": ("midgap", "legacy"),
    "LATTICE_CONSTRAINTS": (True,),
    "ICORELEVEL": (0.0, 1.0),
    "ISTART": (0.0, 1.0, 2.0),
    "ICHARG": (0.0, 1.0, 2.0),
    "LDAUTYPE": (1.0, 2.0, 4.0),
    "ISMEAR": (-15.0, -14.0, -5.0, -4.0, -1.0, 0.0, 1.0, 2.0, 3.0),
    "IALGO": tuple(map(float, (*range(5, 9), 38, *range(44, 49), *range(53, 59), 68, 90))),
}
# The same, for a calculation whose functional is fixed.
PBE: dict[str, tuple[float | bool | str, ...]] = {
    **dict.fromkeys(("LHFCALC", "LUSE_VDW", "LVDW", "LDAU", "LSORBIT"), (False,)),
    "GGA": ("pe", "--"),
    "XC": ("pe", "pbe"),
    "METAGGA": ("none", "--", False),
    "IVDW": (0.0,),
}
# Each has both exchange and correlation.
GGAS = (
    *("--", "ca", "pz", "sl", "vw", "hl", "wi", "libxc", "li", 91.0, "pe", "re", "rp", "ps", "am"),
    *("b3", "b5", "or", "bo", "mk", "ml", "cx", "bf"),
)
META_GGAS = (
    *("none", "--", False, "libxc", "pbe", "tpss", "rtpss", "m06l", "ms0", "ms1", "ms2", "task"),
    *("scan", "rscan", "r2scan", "scanl", "rscanl", "r2scanl", "ofr2", "lak", "mbj", "lmbj"),
)
# The starts of the values of ALGO that leave the density as it was, or do many-body theory.
NOT_GROUND_STATE = (
    *("non", "not", "ei", "s", "ch", "cr", "g", "ac", "r", "b", "t", "ev", "q", "mp2"),
)
GROUND_STATE = ("n", "f", "v", "a", "c", "d", "e", "o")

# The fewest valence electrons that a potential of each element has. Any other has at least 3.
VALENCE = {
    symbol: count
    for count, row in (
        (1, "H Li Na K Rb Cs"),
        (2, "He Be Mg Ca Sr Ba"),
        (4, "C Si Ge Sn Pb Ti Zr Hf"),
        (5, "N P As Sb Bi V Nb Ta"),
        (6, "O S Se Te Cr Mo W"),
        (7, "F Cl Br I Mn Tc Re"),
        (8, "Ne Ar Kr Xe Fe Ru Os"),
        (9, "Co Rh Ir"),
        (10, "Ni Pd Pt"),
        (11, "Cu Ag Au"),
        (12, "Zn Cd Hg"),
    )
    for symbol in row.split()
}
# The elements that have a potential with each suffix, which adds these electrons to `VALENCE`.
_METALS = (
    "Na Mg K Ca Rb Sr Cs Ba Sc Ti V Cr Mn Fe Co Ni Cu Y Zr Nb Mo Tc Ru Rh Pd Ag Hf Ta W Re Os Pt"
)
SEMICORE = (
    ("pv", 6, _METALS.split()),
    ("sv", 8, _METALS.split()),
    ("sv", 2, ["Li", "Be"]),
    ("d", 10, ["Ga", "Ge", "As", "In", "Sn", "Tl", "Pb", "Bi"]),
)
# A cutoff in eV somewhat below what these elements' usual potentials need. Any other needs 200.
CUTOFFS = {
    **dict.fromkeys(("C", "N", "O", "F"), 350),
    **dict.fromkeys(("Mn", "Fe", "Co", "Ni", "Cu", "Zn"), 250),
}
ANIONS = ("N", "O", "F", "S", "Cl", "Se", "Br", "I")  # whose compounds often have a gap
_D = "Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In La Hf Ta W Re Os Ir Pt Au Hg"
_F = "La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Th Pa U Np Pu Am Cm"
CORRELATED = {2: _D.split(), 3: _F.split()}  # where a Hubbard U is usual, by shell
