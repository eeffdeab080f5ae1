"""Makes a trained model narrower, then trains it back towards the original."""
