"""What the science environments share."""
