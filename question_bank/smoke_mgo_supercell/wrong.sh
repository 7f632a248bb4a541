# Wrong: removes a magnesium atom.
- cell.remove_sites([cell.indices_from_symbol("O")[0]])
+ cell.remove_sites([cell.indices_from_symbol("Mg")[0]])
