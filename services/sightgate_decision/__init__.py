"""The safe-output controller and the ledger: frames, reviews and ticks to decisions."""
