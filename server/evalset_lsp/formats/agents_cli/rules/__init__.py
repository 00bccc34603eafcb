"""The checks on datasets and configs, each beside its rule."""
