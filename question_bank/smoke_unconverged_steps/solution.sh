#!/bin/bash
set -euo pipefail
awk '/^DAV/ { change = $4 < 0 ? -$4 : $4 }
     /F=/ && change < 1e-6 { energy = $5 }
     END { printf "%.4f\n", energy }' OSZICAR
