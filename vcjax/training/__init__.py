"""From labelled photos to a detector: the plan, the fit and its score."""
