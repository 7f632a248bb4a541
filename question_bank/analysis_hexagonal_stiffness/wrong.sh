# Wrong: takes tensor shear strains for engineering strains.
- strain = data[:, :6] * [1, 1, 1, 2, 2, 2]
+ strain = data[:, :6]
