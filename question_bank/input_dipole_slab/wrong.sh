# Wrong: averages the wrapped coordinates, which puts the centre in the vacuum.
- heights = [bottom + (x - bottom) % 1 for x in columns[normal]]
+ heights = columns[normal]
