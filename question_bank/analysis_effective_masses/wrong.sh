# Wrong: counts three valleys, as if the minima lay on the zone boundary.
- result["dos"] = (6**2 * result["longitudinal"] * result["transverse"] ** 2) ** (1 / 3)
+ result["dos"] = (3**2 * result["longitudinal"] * result["transverse"] ** 2) ** (1 / 3)
