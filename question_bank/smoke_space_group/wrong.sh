# Wrong: uses a tolerance that hides the distortion.
- print(SpacegroupAnalyzer(Structure.from_file("POSCAR"), symprec=0.01).get_space_group_number())
+ print(SpacegroupAnalyzer(Structure.from_file("POSCAR"), symprec=0.5).get_space_group_number())
