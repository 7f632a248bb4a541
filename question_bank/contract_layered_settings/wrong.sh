# Wrong: lets later layers override locked values.
- !locked[tag = toupper($1)] { value[tag] = $3; locked[tag] = ($4 == "locked") }
+ !locked[tag = toupper($1)] { value[tag] = $3 }
