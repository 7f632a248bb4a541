"""PID 1 of every sandbox. Standard library only, Python 3.10 or later.

The host sends these modules over the channel, so an image holds none of our code. Every import is
at the top of its module: a later one could load a file that the agent has planted.
"""
