"""One model of results for every runner, and what follows from it: verdicts and comparisons."""
