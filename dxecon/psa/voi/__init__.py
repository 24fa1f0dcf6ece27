"""The value of information: EVPPI and EVSI, by regression."""
