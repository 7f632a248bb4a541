# Wrong: does not normalise the projections.
- moments += [2.7 * x / (math.hypot(*projection) or 1) for x in projection]
+ moments += [2.7 * x for x in projection]
