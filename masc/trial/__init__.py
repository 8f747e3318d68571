"""The trial: ask the coder, extract its code, judge it, confirm. Search, verification and probes all use this one."""
