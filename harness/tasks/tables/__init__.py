"""Tables of questions and answers: files.py reads the rows, and rows.py finds their parts."""
