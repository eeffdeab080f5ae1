"""The papers' comparisons, as resumable sets of training runs."""
