"""Adds, records, accepts and converts the cases of datasets."""
