# Wrong: uses the usual unit, and not the one requested.
- ./density "$(sed -n 's/^units: //p' request.txt)" cells.txt > out/Densities.txt
+ ./density g/cm3 cells.txt > out/Densities.txt
