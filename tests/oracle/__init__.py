"""Compares wasmill's results on seeded random input with DuckDB's."""
