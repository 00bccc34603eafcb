"""Runs in UiPath's service, through the user's `uip agent eval run`."""
