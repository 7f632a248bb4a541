# Wrong: stops at the first phase that fits.
-         found.append(entry["id"])
+         found.append(entry["id"])
+         break
