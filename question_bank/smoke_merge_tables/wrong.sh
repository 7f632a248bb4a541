# Wrong: lets Monday's row win.
- tail -q -n +2 friday.csv monday.csv | awk -F, '!seen[$1]++' | sort >> gaps.csv
+ tail -q -n +2 monday.csv friday.csv | awk -F, '!seen[$1]++' | sort >> gaps.csv
