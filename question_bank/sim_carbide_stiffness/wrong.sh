# Wrong: leaves the sublattices unrelaxed under shear.
- minimize 0 1e-10 1000 10000
+ run 0
