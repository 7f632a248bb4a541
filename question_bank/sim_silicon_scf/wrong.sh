# Wrong: leaves the pressure in kbar.
- awk '/^!/ {e = $5 * 13.605693 / 2} /P=/ {p = $NF / 10}
+ awk '/^!/ {e = $5 * 13.605693 / 2} /P=/ {p = $NF}
