# Wrong: counts each neighbour once, and so misses its periodic images.
- bonds = [[one.nn_distance for one in shell] for shell in cell.get_all_neighbors(1.8)]
+ bonds = [[d for d in row if 0 < d < 1.8] for row in cell.distance_matrix]
