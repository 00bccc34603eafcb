"""What every format shares: project files, settings, findings and rules."""
