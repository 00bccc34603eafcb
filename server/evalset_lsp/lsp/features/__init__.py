"""What any editor asks for unprompted. Every module is imported at start-up, so keep them light."""
