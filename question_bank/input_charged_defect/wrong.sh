# Wrong: adds an electron for a positive charge.
- electrons = sum(n * int(row["ZVAL"]) for n, row in zip(counts, used)) - 1
+ electrons = sum(n * int(row["ZVAL"]) for n, row in zip(counts, used)) + 1
