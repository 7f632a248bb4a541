"""Trajectories, the store that keeps them, and the runner that makes them."""
