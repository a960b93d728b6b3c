# Every kernel. A file uses only files above it, which it names. Each build includes this one.

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cython cimport floating
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, frexp, ldexp, pow, rint, sqrt
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memchr, memcmp, memcpy, memmove, memset
from libcpp.algorithm cimport binary_search, make_heap, partial_sort, pop_heap, push_heap, sort
from libcpp.atomic cimport atomic
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from fastkm._kernels.core.pool cimport Split, run_tasks
from fastkm._kernels.core.simd cimport *

import numpy as np

cnp.import_array()

include "core/memory.pxi"
include "core/vectors.pxi"
include "core/range.pxi"
include "core/matrix.pxi"
include "core/entries.pxi"
include "core/formula.pxi"
include "core/scaling.pxi"
include "core/estimate.pxi"
include "core/cost.pxi"
include "core/rows.pxi"
include "core/tasks.pxi"
include "core/copies.pxi"
include "core/random.pxi"
include "scan/codes.pxi"
include "scan/packing.pxi"
include "scan/packed.pxi"
include "scan/tile.pxi"
include "scan/ranking.pxi"
include "scan/gather.pxi"
include "scan/sparse.pxi"
include "scan/score.pxi"
include "scan/close_calls.pxi"
include "scan/nearest.pxi"
include "scan/pivots.pxi"
include "scan/labelling.pxi"
include "scan/pairwise.pxi"
include "serve/table.pxi"
include "serve/direct.pxi"
include "serve/select.pxi"
include "serve/search.pxi"
include "serve/calls.pxi"
include "serve/server.pxi"
include "state/running.pxi"
include "state/sums.pxi"
include "state/drift.pxi"
include "state/labels.pxi"
include "state/pruner.pxi"
include "state/bounds.pxi"
include "state/groups.pxi"
include "methods/potential.pxi"
include "methods/seeding.pxi"
include "methods/breathing.pxi"
include "methods/lanes.pxi"
include "methods/trial.pxi"
include "methods/population.pxi"
include "methods/rivals.pxi"
include "methods/pricing.pxi"
include "methods/transport.pxi"
include "methods/border.pxi"
include "methods/stream.pxi"
include "methods/figures.pxi"
include "methods/tubes.pxi"
include "methods/cells.pxi"
include "methods/order.pxi"
include "methods/deduplicate.pxi"
