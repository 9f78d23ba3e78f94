cimport cython

from agent.engine.native cimport Doubles, Index


@cython.final
cdef class Asker:
    cdef readonly bint wants_label
    cdef readonly object reading
    cdef readonly double time, confidence
    cdef readonly Index label, predicted
    cdef double saved, left
    cdef Doubles values
    cdef Index columns
