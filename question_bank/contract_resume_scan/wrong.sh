# Wrong: takes any output file for a finished one.
- grep -qs finished "points/$a.out" || ./latsum "$a" > "points/$a.out"
+ test -e "points/$a.out" || ./latsum "$a" > "points/$a.out"
