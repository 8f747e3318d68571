"""The guided search: skills composed from a library, ranked by the coder's log-odds, and raced."""
