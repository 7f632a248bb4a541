# Wrong: mends the unit, and misses that oxygen is misplaced.
- sed -e 's/celldm(1) =/A =/' -e 's/POSITIONS crystal/POSITIONS alat/' scf.in > mended.in
+ sed -e 's/celldm(1) =/A =/' scf.in > mended.in
