# The rows that a naive Bayes table keeps for each column.
cdef enum:
    COUNT, MEAN, VARIANCE, PRECISION, OFFSET, ROWS_PER_COLUMN
