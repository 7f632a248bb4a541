# Wrong: divides by two faults, as for a slab's two surfaces.
- print "$((pe - v_perfect) / lx / ly * 16021.766:%.2f) mJ/m^2" file answer.txt
+ print "$((pe - v_perfect) / 2 / lx / ly * 16021.766:%.2f) mJ/m^2" file answer.txt
