ctypedef int (*Task)(void* context, Py_ssize_t start, Py_ssize_t stop) except -1 nogil

cdef struct Split:  # of 0..n into tasks of `size`
    Py_ssize_t n
    Py_ssize_t size
    Py_ssize_t threads
    bint wakes  # workers that have gone to sleep
    bint is_long  # so that signals are handled between tasks


cdef int run_tasks(Task task, void* context, Split split) except -1 nogil
