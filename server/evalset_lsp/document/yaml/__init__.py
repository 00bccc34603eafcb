"""YAML as the same tree as JSON. It is imported only once a YAML file is opened."""
