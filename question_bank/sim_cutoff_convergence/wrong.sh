# Wrong: compares each cutoff with the next one, not with the highest.
- tac energies.txt | awk 'NR == 1 {last = $2} ($2 - last) ^ 2 > 25 ^ 2 {exit} {best = $1} END {print best, "Ry"}'
+ tac energies.txt | awk 'NR == 1 {last = $2} ($2 - last) ^ 2 > 25 ^ 2 {exit} {best = $1; last = $2} END {print best, "Ry"}'
