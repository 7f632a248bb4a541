# Wrong: pads MAGMOM at its end, which passes validation and puts the moments on oxygen.
- sed -i -e 's/ENCUTT/ENCUT/' -e "s/^MAGMOM.*/MAGMOM = $(order '0 0' '3 -3')/" \
+ sed -i -e 's/ENCUTT/ENCUT/' -e "s/^MAGMOM.*/MAGMOM = 3 -3 0 0/" \
