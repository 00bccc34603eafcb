"""What is kept of runs: the history, what each run read, and the secrets that stay out of it."""
