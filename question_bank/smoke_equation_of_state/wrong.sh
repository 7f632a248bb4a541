# Wrong: leaves the modulus in eV/Å³.
-     json.dump({"V0": volume, "B0": modulus / GPa}, file)
- print(volume, modulus / GPa)
+     json.dump({"V0": volume, "B0": modulus}, file)
+ print(volume, modulus)
