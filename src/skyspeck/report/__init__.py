"""What a run leaves for people and other tools: pages and result files."""
