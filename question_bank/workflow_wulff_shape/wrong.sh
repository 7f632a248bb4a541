# Wrong: forgets that a slab has two faces.
- result[name] = 16.021766 * (relax(slab) - len(slab) * curve(a)) / (2 * slab.cell.area(2))
+ result[name] = 16.021766 * (relax(slab) - len(slab) * curve(a)) / slab.cell.area(2)
