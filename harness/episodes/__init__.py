"""One episode in one sandbox, and the Gymnasium environments that drive it."""
