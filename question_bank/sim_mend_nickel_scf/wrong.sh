# Wrong: mends the two faults that pw.x reports, and stays in the non-magnetic state.
- -e 's/magnetization(1) = 0.0/magnetization(1) = 0.5/' scf.in > mended.in
+ scf.in > mended.in
