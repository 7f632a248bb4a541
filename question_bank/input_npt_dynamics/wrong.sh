# Wrong: gives the pressure in GPa.
- tags["PSTRESS"] = 4.5 * 10
+ tags["PSTRESS"] = 4.5
