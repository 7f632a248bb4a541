# Wrong: uses bare DFT energies, with no zero-point or entropy terms.
- row["system"]: float(row["E_eV"]) + float(row["ZPE_eV"]) - float(row["TS_eV"])
+ row["system"]: float(row["E_eV"])
