# Wrong: reads only the first spin channel.
- for spin in range(spins):
+ for spin in range(1):
