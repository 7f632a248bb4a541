# Wrong: mends the unit, but keeps the doubled atoms.
- cell.merge_sites(tol=0.2, mode="delete")
