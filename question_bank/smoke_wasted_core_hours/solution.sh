#!/bin/bash
set -euo pipefail
tail -n +2 accounting.log | sort -t'|' -k1,1n -k2,2nr |
  awk -F'|' '!seen[$1]++ && $3 != "COMPLETED" { sum += $4 * $5 } END { print sum }'
