# Wrong: computes every point, and then takes the needless ones out of the ledger.
-   grep -qs finished "points/$a.out" || ./latsum "$a" > "points/$a.out"
+   output=$(./latsum "$a")
+   if grep -qs finished "points/$a.out"; then sed -i '$d' ledger.txt; else echo "$output" > "points/$a.out"; fi
