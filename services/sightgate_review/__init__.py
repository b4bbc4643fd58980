"""The web station: queues, claims, labels, audits and accounts."""
