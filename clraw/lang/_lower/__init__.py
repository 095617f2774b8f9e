"""Lowering: passes that leave only what both languages say directly, and define."""
