# Wrong: sorts the parts as text, so that part 9 comes after part 10.
- text = max(run.iterdir(), key=lambda part: int(part.suffix[1:])).read_text()
+ text = max(run.iterdir(), key=lambda part: part.name).read_text()
