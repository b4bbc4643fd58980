"""`sightgate drift`: the monitors, offline, on the decisions in the ledger."""
