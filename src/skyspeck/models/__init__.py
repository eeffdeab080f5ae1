"""Networks: blocks, heads, graphs and their weights files."""
