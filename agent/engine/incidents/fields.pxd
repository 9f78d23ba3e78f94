from agent.engine.native cimport Doubles, Floats, Index


cdef class Fields:
    cdef readonly Index columns
    cdef readonly dict arrays
    cdef list scratches
    cdef Doubles scratch(self, Index count) except? NULL
    cdef Doubles field(self, str name, double start, Index width) except? NULL
    cdef Floats narrow_field(self, str name, double start, Index width) except? NULL
