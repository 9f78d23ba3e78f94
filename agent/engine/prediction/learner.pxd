from agent.engine.native cimport Doubles, Index, Ints


cdef class Inputs:
    cdef readonly Index columns, class_limit, classes
    cdef readonly object moments, nominal_flags
    cdef Doubles count, mean, variance
    cdef Ints is_nominal
    cdef double wait, usual_wait


cdef class Learner:
    cdef readonly Inputs inputs
    cdef readonly object probabilities
    cdef Doubles belief
    cdef void predict(self, Doubles reading) noexcept
    cdef void learn(self, Doubles reading, Index label) except *


cdef Index likeliest(Doubles weights, Index classes) noexcept
cdef void normalise(Doubles weights, Index classes) noexcept
cdef void softmax(Doubles scores, Index classes) noexcept
cdef void follow_moments(Doubles moments, Index columns, Doubles reading, double memory) noexcept
