# Wrong: has the sign of the torsions reversed, which gives the mirror image.
- across = np.cos(torsion) * np.cross(normal, along) + np.sin(torsion) * normal
+ across = np.cos(torsion) * np.cross(normal, along) - np.sin(torsion) * normal
