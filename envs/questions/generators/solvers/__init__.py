"""The oracles. Each function is sent as text, with the lines above its module's first function.

So a function may use its module's imports and constants, but no other function. Its arguments are
values that the prompt states, and it returns the report or writes the files itself.
"""
