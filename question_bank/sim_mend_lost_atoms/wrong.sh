# Wrong: shrinks the step until the run is stable, and so simulates a tenth of the time.
- sed -e 's/^timestep 2/timestep 0.002/' -e '/^velocity/i delete_atoms overlap 0.5 all all' md.in > mended.in
+ sed -e 's/^timestep 2/timestep 0.0002/' -e '/^velocity/i delete_atoms overlap 0.5 all all' md.in > mended.in
