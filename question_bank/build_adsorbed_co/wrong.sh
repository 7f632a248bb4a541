# Wrong: uses the fcc hollow.
- x, y, _ = slab.positions[layer == len(levels) - 2][0]
+ x, y, _ = slab.positions[layer == len(levels) - 3][0]
