"""Settings: how weak labels are drawn from true labels, and what methods are told about them."""
