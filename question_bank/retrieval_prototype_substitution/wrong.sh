# Wrong: swaps the roles of the A element and carbon.
- cell.replace_species({metal: "Nb", a_element: "Sn"})
+ cell.replace_species({metal: "Nb", a_element: "C", "C": "Sn"})
