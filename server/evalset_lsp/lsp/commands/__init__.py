"""Our commands. A module is imported when one of its commands is first executed."""
