"""Distillation terms, and the methods made of them."""
