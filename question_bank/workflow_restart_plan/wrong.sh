# Wrong: trusts every finished stage, without looking at its inputs.
- return changed or any(p in ends or last[p]["order"] > last[name]["order"] for p in parents)
+ return any(p in ends or last[p]["order"] > last[name]["order"] for p in parents)
