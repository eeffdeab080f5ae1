"""Training batches: the decoded-image cache and augmentation."""
