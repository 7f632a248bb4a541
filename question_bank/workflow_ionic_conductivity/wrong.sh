# Wrong: does not unwrap the coordinates.
- paths = np.cumsum(steps - steps.round(), axis=0) @ cell
+ paths = np.cumsum(steps, axis=0) @ cell
