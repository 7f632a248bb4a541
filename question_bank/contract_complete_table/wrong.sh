# Wrong: delivers the first twenty rows as a sample.
- for alloy, composition in sorted(list(csv.reader(open("alloys.csv")))[1:], reverse=True):
+ for alloy, composition in sorted(list(csv.reader(open("alloys.csv")))[1:], reverse=True)[:20]:
