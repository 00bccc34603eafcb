"""Adds, lists and removes UiPath's sets, cases and evaluators, without `uip`."""
