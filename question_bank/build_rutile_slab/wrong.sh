# Wrong: cuts just below a titanium plane, which is stoichiometric but polar.
- slab = block[(z > planes[2] - half) & (z < planes[5] + half)]
+ slab = block[(z > planes[2] - 0.1) & (z < planes[6] - 0.1)]
