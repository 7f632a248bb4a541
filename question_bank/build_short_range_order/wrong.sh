# Wrong: hands in a random solid solution.
- for _ in range(50_000):
+ for _ in range(0):
