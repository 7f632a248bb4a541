# Wrong: stops at the first mesh that happens to be close.
- n = min(n for n in close if all(close[denser] for denser in range(n, 29)))
+ n = min(n for n in close if close[n])
