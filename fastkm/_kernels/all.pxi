# Every kernel, in the order of use. Each build includes this file and differs only in its flags.

cimport cython
cimport numpy as cnp
from cython cimport floating
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, frexp, ldexp, pow, rint, sqrt
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memchr, memcmp, memcpy, memmove, memset
from libcpp.algorithm cimport binary_search, make_heap, pop_heap, push_heap, sort
from libcpp.atomic cimport atomic
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from .simd cimport *

from functools import partial

import numpy as np

cnp.import_array()

include "memory.pxi"
include "matrix.pxi"
include "rows.pxi"
include "codes.pxi"
include "screen.pxi"
include "tile.pxi"
include "gather.pxi"
include "score.pxi"
include "assign.pxi"
include "decide.pxi"
include "direct.pxi"
include "ruler.pxi"
include "update.pxi"
include "plan.pxi"
include "labels.pxi"
include "bounds.pxi"
include "teams.pxi"
include "sparse.pxi"
include "small.pxi"
include "luck.pxi"
include "potential.pxi"
include "seed.pxi"
include "search.pxi"
include "polish.pxi"
include "stream.pxi"
include "order.pxi"
include "merge.pxi"
