"""PID 1 of every sandbox. Standard library only, Python 3.10 or later.

The host sends these modules over the channel, so an image holds none of our code. Each container
pays for their imports, so they use few. Where the agent is root, all must come before its turn: a
later one could load a file that it has planted.
"""
