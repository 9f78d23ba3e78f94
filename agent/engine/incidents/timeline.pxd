cdef class Timeline:
    cdef readonly double now, elapsed
    cdef double doubted, step, untimed_step
    cdef bint advance(self, double time) noexcept
