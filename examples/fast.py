def count_distinct(values):
    return len(set(values))
