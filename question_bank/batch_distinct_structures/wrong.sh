# Wrong: groups by space group, which merges the hexagonal polytypes.
- same = next(name for name, n, other in seen if n == number and matcher.fit(cell, other))
+ same = next(name for name, n, other in seen if n == number)
