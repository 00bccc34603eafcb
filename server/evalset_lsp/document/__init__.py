"""Text, positions, tolerant JSON and minimal edits. Knows no eval format."""
