"""Whole programs, each written once with the plain framework and once with tilework."""
