"""One package for each vendor's files, and the interfaces that they implement."""
