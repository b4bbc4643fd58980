"""Learning while a person labels: a support model that proposes labels, and the choice of what to label next."""
