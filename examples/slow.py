def count_distinct(values):
    return sum(value not in values[:index] for index, value in enumerate(values))
