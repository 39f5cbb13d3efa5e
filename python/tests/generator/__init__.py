"""Seeded programs that are compared with a reference. See docs/generator.md."""
