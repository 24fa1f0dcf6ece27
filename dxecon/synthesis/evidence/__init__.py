"""A fit, stored draws or a published summary, as evidence for a decision model."""
