"""The ledger's formats, for SQLite and PostgreSQL alike."""
