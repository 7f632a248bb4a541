# Wrong: takes the last row for the latest measurement.
- for _, name, quantity, value, unit in sorted(rows):
+ for _, name, quantity, value, unit in rows:
