"""The microscope and the graders, which run in the sandbox."""
