# Wrong: builds the zigzag tube of nearly the same diameter.
- tube = nanotube(6, 3, length=1, bond=1.42)
+ tube = nanotube(8, 0, length=3, bond=1.42)
