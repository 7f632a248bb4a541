# Wrong: takes a negative current for a discharge on every cycler.
- charges, discharges = halves[0::2], halves[1::2]
+ charges, discharges = (halves[0::2], halves[1::2])[:: 1 if log[0][1] > 0 else -1]
