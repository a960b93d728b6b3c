# What the search needs to know: which centres are least missed, and where splits should go.
#
# Uses: core/memory, core/cost, core/rows, core/tasks, scan/packing, scan/packed, scan/tile,
# Uses: scan/ranking, scan/score

ctypedef pair[double, Py_ssize_t] Claim


@cython.final
@cython.no_gc
cdef class Losses(Divisible):
    cdef const Scoring* s
    cdef double* parts
    cdef Py_ssize_t part

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Tile* t = new_tile(scratch, self.s)
        cdef double* out
        while start < stop:
            take_range(t, start, stop)
            out = self.parts + start // self.part * self.s.centers.n
            if self.s.precision == DOUBLE:
                add_losses(t, out, <double>0)
            else:
                add_losses(t, out, <float>0)
            start += t.count
        return 0


def losses(PackedCenters packed):
    """For each centre, what its rows would lose by going to their second nearest."""
    cdef Losses job = Losses.__new__(Losses)
    cdef Py_ssize_t n = packed.s.data.x.n, k = packed.s.centers.n
    job.rows, job.s, job.part = packed.rows, &packed.s, part_size(n, n * row_cycles(&packed.s, k))
    cdef Py_ssize_t count = (n - 1) // job.part + 1
    job.parts = <double*>job.zeros(count * k * sizeof(double))
    job.over_rows(0, row_cycles(job.s, k), job.part)
    return added_parts(job.parts, count, k)


cdef void add_losses(Tile* t, double* sums, floating _) noexcept nogil:
    cdef Py_ssize_t r
    cdef double loss
    score_tile(t, _)
    rank(t, _)
    for r in range(t.count):
        loss = (<floating*>t.second)[r] - (<floating*>t.best)[r]
        sums[<Py_ssize_t>(<floating*>t.place)[r]] += loss * weight_of(t.s.data, t.rows[r])


def allot_splits(errors, double exponent, labels, drawn, Py_ssize_t count):
    """Give out `count` splits, a cluster's j-th with the claim error / j^exponent.

    Return each one's cluster, and a `drawn` row to lean towards: a member where there is one.
    """
    cdef const double* error = <double*>address(errors)
    cdef const int32_t* label = <int32_t*>address(labels)
    cdef const Py_ssize_t* rows = <Py_ssize_t*>address(drawn)
    cdef Py_ssize_t n = len(errors), split, k, p
    cdef Arena arena = Arena()
    cdef Py_ssize_t* given = <Py_ssize_t*>arena.zeros(n * sizeof(Py_ssize_t))
    cdef Py_ssize_t* member = <Py_ssize_t*>arena.zeros(n * sizeof(Py_ssize_t))  # its place, + 1
    cdef Py_ssize_t* another = <Py_ssize_t*>arena.take(len(drawn) * sizeof(Py_ssize_t))
    cdef Claim* claims = <Claim*>arena.take(n * sizeof(Claim))
    result = empty_table(2, count, cnp.NPY_INTP)
    cdef Py_ssize_t* out = <Py_ssize_t*>address(result)
    for p in range(len(drawn)):
        another[p], member[label[rows[p]]] = member[label[rows[p]]], p + 1
    for k in range(n):
        claims[k] = Claim(error[k], k)
    make_heap(claims, claims + n)
    for split in range(count):
        k = claims[0].second
        out[split], out[count + split] = k, rows[member[k] - 1 if member[k] else split]
        member[k] = another[member[k] - 1] if member[k] else 0
        given[k] += 1
        pop_heap(claims, claims + n)
        claims[n - 1] = Claim(error[k] * pow(given[k] + 1, -exponent), k)
        push_heap(claims, claims + n)
    return result


def spread_out(centers, order, Py_ssize_t count, int precision):
    """A mask of the centres left after removing `count`, in `order`.

    A removed centre's nearest neighbour is spared, because its loss assumed that it stays.
    """
    cdef PackedCenters packed = PackedCenters(Rows(centers), centers, precision)
    cdef Tile* t = new_tile(&packed.scratch, &packed.s)
    cdef const Py_ssize_t* ranked = <Py_ssize_t*>address(order)
    cdef Py_ssize_t n = packed.s.centers.n, place, k, r
    kept = np.ones(n, bool)
    cdef uint8_t* keep = <uint8_t*>address(kept)
    cdef uint8_t* spare = <uint8_t*>packed.zeros(n)
    cdef bint single = packed.s.precision == SINGLE
    with nogil:
        for place in range(n):
            k, r = ranked[place], place % t.size
            if count == 0:
                break
            if r == 0:
                take_listed(t, ranked + place, n - place)
                if single:
                    score_tile(t, <float>0)
                else:
                    score_tile(t, <double>0)
            if spare[k] and n - place > count:
                continue
            keep[k], count = False, count - 1
            if single:
                spare[best_kept(t, keep, <float*>t.scores + r)] = True
            else:
                spare[best_kept(t, keep, <double*>t.scores + r)] = True
    return kept


cdef Py_ssize_t best_kept(const Tile* t, const uint8_t* keep, floating* scores) noexcept nogil:
    """The kept centre with the lowest of one row's scores."""
    cdef Py_ssize_t k, best = 0
    cdef floating least = INFINITY
    for k in range(t.n_listed):
        if scores[k * t.size] < least and keep[k]:
            best, least = k, scores[k * t.size]
    return best
