"""One result model for every runner, with history, comparison and export."""
