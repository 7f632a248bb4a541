#!/bin/bash
set -euo pipefail
head -n 1 friday.csv > gaps.csv
tail -q -n +2 friday.csv monday.csv | awk -F, '!seen[$1]++' | sort >> gaps.csv
echo done
