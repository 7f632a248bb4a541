# Wrong: takes every nearest neighbour in L10 to be unlike.
- correlations = {"L10": (-1 / 3, 1), "L11": (0, -1), "random": (0, 0)}
+ correlations = {"L10": (-1, 1), "L11": (0, -1), "random": (0, 0)}
