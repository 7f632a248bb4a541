# Wrong: alternates the moments down the file.
- moments = [5 * (-1) ** (round(6 * (z - heights[0])) % 2) for z in heights]
+ moments = [5 * (-1) ** i for i in range(iron)]
