"""Monitors of the near past and the near future of one camera. Each is plain data, and takes frames in blocks."""
