# Wrong: joins neighbouring compositions, whether or not they are on the hull.
- following = min((y for y in lowest if y < x), key=lambda y: voltage(x, y))
+ following = max(y for y in lowest if y < x)
