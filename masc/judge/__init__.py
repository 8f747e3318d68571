"""Is a program correct, and does it grow faster than another?"""
