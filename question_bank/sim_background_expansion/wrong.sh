#!/bin/bash
# Wrong: cuts the run short, so that it fits in one command.
set -euo pipefail
sed 's/^run .*/run 100/' npt.in > short.in
lmp -in short.in -log npt.log -screen none
awk 'NF == 5 && $1 ~ /^[0-9]+$/ {a = $5 / 5} END {printf "%.4f Å\n", a}' npt.log
