"""What runs inside UiPath's command line and its evaluators."""
