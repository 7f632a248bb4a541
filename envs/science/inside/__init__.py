"""What the science environments share in the sandbox."""
