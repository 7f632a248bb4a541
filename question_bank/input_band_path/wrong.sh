# Wrong: copies K from a table for the standard cell.
- corner = (2 / 3, 1 / 3, 0) if acute else (1 / 3, 1 / 3, 0)
+ corner = (1 / 3, 1 / 3, 0)
