"""Decisions to MQTT, webhooks and OPC UA."""
