# Wrong: stops each relaxation long before it has converged.
- BFGS(atoms, logfile=None).run(fmax=0.005, steps=200)
+ BFGS(atoms, logfile=None).run(fmax=0.5, steps=1)
