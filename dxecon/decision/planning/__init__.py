"""A budget and limits on capacity, and when a ledger's costs and uses fall."""
