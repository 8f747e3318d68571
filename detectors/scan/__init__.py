"""Scanning a repository: which files are instructions, which findings are accepted, and SARIF."""
