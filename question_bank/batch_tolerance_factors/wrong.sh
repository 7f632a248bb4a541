# Wrong: takes sixfold radii for the A site.
- r_a = sum(x * radius[element, charge[element], 12] for element, x in shares.items())
+ r_a = sum(x * radius[element, charge[element], 6] for element, x in shares.items())
