"""The bus, the object store and the ledger, and what services read through them."""
