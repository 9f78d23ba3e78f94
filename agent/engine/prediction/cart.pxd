from agent.engine.native cimport Doubles, Index, Ints, Shorts


cdef class Carts:
    cdef readonly Index columns, capacity, node_limit, held
    cdef readonly long long added
    cdef dict arrays
    cdef list scratch
    cdef Doubles values, nodes
    cdef Shorts labels, order, spare, bounds
    cdef Ints totals, left
    cdef void add(self, Doubles reading, Index label) noexcept
    cdef Index classify(self, Index tree, Doubles reading) noexcept
    cdef void fit(self, Index tree, Index count, Index classes) noexcept
    cdef double _tally(self, Doubles node, Index start, Index end, Index classes) noexcept
    cdef Index _choose_cut(
        self, Doubles node, Index start, Index end, Index classes, double squares
    ) noexcept
    cdef void _partition(self, Doubles node, Index start, Index end) noexcept


cdef void _sort(Shorts places, Shorts spare, Index count, Doubles values) noexcept
