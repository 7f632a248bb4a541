# Wrong: builds the better-known 21.8° cell.
- m, n = next((m, n) for n in range(2, 12) for m in range(1, n) if abs(twist(m, n) - 13.2) < 0.1)
+ m, n = next((m, n) for n in range(2, 12) for m in range(1, n) if abs(twist(m, n) - 21.8) < 0.1)
