# Wrong: inverts the grain instead of mirroring it, which gives back a single crystal.
- mirrored = grain[(grain[:, 2] > 0) & (grain[:, 2] < 1)] * (1, 1, -1) + (0, 0, 2)
+ mirrored = grain[(grain[:, 2] > 0) & (grain[:, 2] < 1)] * (-1, -1, -1) + (1, 1, 2)
