# Wrong: checks the size of the forces, but not their sign.
- print(path.stem, unit, "force" if factor > 0 else "gradient", sep=",", file=table)
+ print(path.stem, unit, "force", sep=",", file=table)
