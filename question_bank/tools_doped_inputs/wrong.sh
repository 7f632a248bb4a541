# Wrong: keeps the set's ISIF, which relaxes the cell too.
- mat inputs /tmp/doped.vasp --set MPRelaxSet --incar ISIF=2 ISMEAR=0 --mesh 3 3 3 -o relax
+ mat inputs /tmp/doped.vasp --set MPRelaxSet --incar ISMEAR=0 --mesh 3 3 3 -o relax
