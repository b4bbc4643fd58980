"""Evidence for others to judge: one document for a model and a period, and one bundle for a part."""
