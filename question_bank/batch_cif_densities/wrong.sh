# Wrong: fills every site with its majority element.
-         cell = Structure.from_file(path, primitive=False)
+         cell = Structure.from_file(path, primitive=False)
+         for site in cell:
+             site.species = max(site.species, key=site.species.get)
