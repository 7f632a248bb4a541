# Wrong: calls a loop unconverged whenever it used all NELM steps.
- if abs(float(last[3])) > 1e-6:
+ if int(last[1]) == 20:
