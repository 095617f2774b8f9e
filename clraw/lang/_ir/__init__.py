"""The typed IR: immutable nodes that check their operands when they are made."""
