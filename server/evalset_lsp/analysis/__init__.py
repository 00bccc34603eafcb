"""What the editor and the command line share: finding, opening, checking and editing files."""
