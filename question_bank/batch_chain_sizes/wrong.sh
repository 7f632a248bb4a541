# Wrong: ignores the image flags.
- position = [x + image * edge for x, image, edge in zip(rest[:3], rest[3:], box)]
+ position = [x for x, image, edge in zip(rest[:3], rest[3:], box)]
