"""Physical constants and atomic masses."""

BOLTZMANN = 8.617333262e-5  # eV/K
PLANCK = 4.135667696e-3  # eV/THz
WAVENUMBER = 1.239841984e-4  # eV, of 1/cm
FARADAY = 96485.33212  # C/mol, and so also the J/mol of 1 eV
GPA = 160.2176634  # of 1 eV/Å³
HARTREE = 27.211386246  # eV
BOHR = 0.529177211  # Å

MASSES = {
    **{"H": 1.008, "Li": 6.94, "C": 12.011, "N": 14.007, "O": 15.999, "F": 18.998, "Na": 22.990},
    **{"Mg": 24.305, "Al": 26.982, "S": 32.06, "K": 39.098, "Ca": 40.078, "Ti": 47.867},
    **{"V": 50.942, "Cr": 51.996, "Mn": 54.938, "Fe": 55.845, "Co": 58.933, "Ni": 58.693},
    **{"Sr": 87.62, "Zr": 91.224, "Nb": 92.906, "Ba": 137.327, "La": 138.905},
}
