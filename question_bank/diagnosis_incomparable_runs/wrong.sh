# Wrong: reads tags that are commented out.
- text = re.sub(r"[#!].*", "", (run / "INCAR").read_text().upper()).replace(";", "\n")
+ text = re.sub(r"[#!]", "", (run / "INCAR").read_text().upper()).replace(";", "\n")
