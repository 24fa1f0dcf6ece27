"""The part of a report that each kind of fit has."""
