"""Nexmark's queries, and what DuckDB says that they should give."""
