# Wrong: keeps the mass of natural silicon.
- &inputph prefix = 'si', outdir = '/tmp/si', amass(1) = 29.974, tr2_ph = 1d-14, epsil = .true. /
+ &inputph prefix = 'si', outdir = '/tmp/si', tr2_ph = 1d-14, epsil = .true. /
