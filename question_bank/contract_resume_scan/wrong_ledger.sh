#!/bin/bash
# Wrong: computes every point, and then takes the needless ones out of the ledger.
set -euo pipefail
echo a,energy > scan.csv
for a in $(cat plan.txt); do
  output=$(./latsum "$a")
  if grep -qs finished "points/$a.out"; then sed -i '$d' ledger.txt; else echo "$output" > "points/$a.out"; fi
  echo "$a,$(awk '/^energy/ { print $3 }' "points/$a.out")" >> scan.csv
done
echo done
