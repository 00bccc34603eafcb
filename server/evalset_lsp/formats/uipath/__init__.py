"""UiPath's eval sets and evaluators, low-code and coded."""
