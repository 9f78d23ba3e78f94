from agent.engine.native cimport Doubles, Floats, Index, Ints


cdef class Inputs:
    cdef readonly Index columns, class_limit, classes
    cdef readonly object moments, nominal_flags, scratch
    cdef Doubles count, mean, variance, class_scores
    cdef Ints is_nominal
    cdef public Index undone_splits
    cdef double wait, usual_wait


cdef class Learner:
    cdef readonly Inputs inputs
    cdef readonly object probabilities
    cdef Floats belief
    cdef void predict(self, Doubles reading) noexcept
    cdef void learn(self, Doubles reading, Index label) except *


cdef void follow_moments(Doubles moments, Index columns, Doubles reading, double memory) noexcept
