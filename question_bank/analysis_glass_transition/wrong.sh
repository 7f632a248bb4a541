# Wrong: reads the rates as K/ps.
- points.append((math.log10(rate * 1e9), crossing))
+ points.append((math.log10(rate * 1e12), crossing))
