# Wrong: looks only at Gamma and X, and so misses the valley between them.
- printf 'K_POINTS tpiba_b\n2\n0 0 0 40\n1 0 0 1\n'
+ printf 'K_POINTS tpiba_b\n2\n0 0 0 1\n1 0 0 1\n'
