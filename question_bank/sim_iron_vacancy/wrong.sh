# Wrong: does not relax the atoms around the vacancy.
- minimize 0 1e-8 1000 10000
+ run 0
