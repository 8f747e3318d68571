"""Figurative steering across languages, after Liu et al. `study.run_study` runs it; `design.lay_out` comes first."""
