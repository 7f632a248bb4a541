# Wrong: does not let the neighbours give way at the saddle.
- fix hold jumper planeforce 1 1 0
- minimize 0 1e-6 1000 10000
+ run 0
