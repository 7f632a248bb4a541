#!/bin/bash
set -euo pipefail
mkdir out
./density "$(sed -n 's/^units: //p' request.txt)" cells.txt > out/Densities.txt
echo done
