"""The other engines. Each runs in a process of its own, and speaks `protocol.py`."""
