"""What users call: estimators, functions, checks of their parameters, and pickling."""
