"""Networks of tests against a trusted reference: Menten and Lesaffre (2015), and Nyaga et al."""
