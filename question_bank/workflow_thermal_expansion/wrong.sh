# Wrong: drops the zero-point energy, and reports the volumetric coefficient.
- return weights[real] @ (quanta / 2 + kT * np.log1p(-np.exp(-quanta / kT)))
+ return weights[real] @ (kT * np.log1p(-np.exp(-quanta / kT)))

- result = {"volume": volume(600), "alpha": 1e6 * (volume(605) - volume(595)) / 10 / volume(600) / 3}
+ result = {"volume": volume(600), "alpha": 1e6 * (volume(605) - volume(595)) / 10 / volume(600)}
