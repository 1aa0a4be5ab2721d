"""Extractors turn frames into features. docs/extractors.md gives the contract for a user's own."""
