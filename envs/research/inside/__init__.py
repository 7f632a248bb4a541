"""What every family uses in the sandbox. Import numpy inside functions: listing loads these."""
