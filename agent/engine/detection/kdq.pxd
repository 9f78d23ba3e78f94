cdef double stretched(double value, double low, double high, double stretch) noexcept
