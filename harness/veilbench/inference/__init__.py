"""Loading the trained models that a run kept, and predicting with them."""
