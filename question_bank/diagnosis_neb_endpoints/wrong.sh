# Wrong: ignores the periodic boundaries.
- distances = np.linalg.norm((offsets - offsets.round()) @ initial.cell[:], axis=2)
+ distances = np.linalg.norm(offsets @ initial.cell[:], axis=2)
