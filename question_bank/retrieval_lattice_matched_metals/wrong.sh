# Wrong: keeps the noble gases, which are close-packed but no metals.
- if (fcc or hcp) and abs(mismatch) < 8 and entry["formula"] not in ("He", "Ne", "Ar"):
+ if (fcc or hcp) and abs(mismatch) < 8:
