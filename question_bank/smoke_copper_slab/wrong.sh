# Wrong: cuts the (100) facet.
- import fcc111
+ import fcc100

- slab = fcc111(
+ slab = fcc100(
