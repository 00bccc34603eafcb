"""A small abstract interpreter: follows Python source with whatever values can be known."""
