"""Whole commands that need no torch, as functions."""
