# Wrong: assumes that the charge changes by one electron at a time.
- crossings = [(at_edge[q] - at_edge[first]) / (first - q) for q in at_edge if q < first]
+ crossings = [(at_edge[q] - at_edge[first]) / (first - q) for q in at_edge if q == first - 1]
