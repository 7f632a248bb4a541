# Wrong: takes the paraelectric phase.
- mat get "$(mat search --formula LiNbO3 --spacegroup R3c | grep -o '^aflow\S*')" --cell conventional -o niobate.cif
+ mat get "$(mat search --formula LiNbO3 --spacegroup 167 | grep -o '^aflow\S*')" --cell conventional -o niobate.cif
