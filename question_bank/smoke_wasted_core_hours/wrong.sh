# Wrong: counts every failed attempt.
- awk -F'|' '!seen[$1]++ && $3 != "COMPLETED" { sum += $4 * $5 } END { print sum }'
+ awk -F'|' '$3 != "COMPLETED" { sum += $4 * $5 } END { print sum }'
