"""Hands kernels' tasks to the pool's threads without the GIL.

An idle worker watches its mailbox for a moment before it sleeps. The steps of a fit follow each
other more closely than that, so sharing one costs a cache miss and not a call to the system.
A caller works too, and never waits for a worker that has not begun.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.ref cimport Py_DECREF, PyObject
from libc.stdint cimport int64_t
from libcpp.atomic cimport atomic
from libcpp.vector cimport vector


cdef extern from "Python.h":
    PyObject* PyErr_GetRaisedException()

cdef extern from "<chrono>" nogil:
    int64_t nanoseconds "std::chrono::steady_clock::now().time_since_epoch().count" ()

cdef extern from "<thread>" nogil:
    void give_way "std::this_thread::yield" ()

cdef extern from "cpu.hpp" nogil:
    void spin_hint()

cpdef enum:
    MOST_WORKERS = 255

cdef enum:
    PATIENCE = 300_000  # nanoseconds awake; less sleeps through the Python between two steps
    SPINS = 64  # between offers of the processor to other threads
    IDLE = 0  # in a mailbox; otherwise it holds a job's address, plus one once that is begun
    AWAY = 1  # running Python

ctypedef int (*UncheckedTask)(void*, Py_ssize_t, Py_ssize_t) noexcept nogil

cdef struct Line:  # a counter that shares its cache line with no other
    atomic[Py_ssize_t] value
    char padding[120]

cdef struct Job:
    UncheckedTask task
    void* context
    Split split
    Py_ssize_t count
    atomic[size_t] error
    atomic[Py_ssize_t] seated
    Line claimed[MOST_WORKERS + 1]  # of each seat's run of tasks

cdef struct Worker:
    atomic[size_t] mailbox
    atomic[int] asleep
    PyThread_type_lock bell
    char padding[104]

cdef struct Record:
    Py_ssize_t index
    int64_t began
    int64_t ended

cdef Worker workers[MOST_WORKERS]
cdef atomic[Py_ssize_t] enrolled, calls
cdef bint recording = False
cdef vector[Record] records


def enrol():
    """The number of a new worker, whose thread must then `wait`. One thread enrols at a time."""
    if enrolled.load() == MOST_WORKERS:
        raise RuntimeError("The pool is full.")
    cdef Worker* worker = workers + enrolled.load()
    worker.bell = PyThread_allocate_lock()
    if worker.bell == NULL:
        raise MemoryError()
    PyThread_acquire_lock(worker.bell, WAIT_LOCK)
    worker.mailbox.store(AWAY)
    worker.asleep.store(False)
    return enrolled.fetch_add(1)


def forget():
    """After a fork, which leaves the workers behind."""
    enrolled.store(0)
    calls.store(0)


def call(Py_ssize_t count):
    """Make so many waits return, now or once workers are free."""
    cdef Py_ssize_t i
    calls.fetch_add(count)
    for i in range(enrolled.load()):
        if count and workers[i].mailbox.load() == IDLE:
            count -= wake(workers + i)  # one that is awake may be meant for an earlier call


def wait(Py_ssize_t number):
    """Run kernels' tasks until there is a `call`."""
    cdef Worker* worker = workers + number
    cdef bint is_needed
    with nogil:
        worker.mailbox.store(IDLE)
        while not serve(worker):
            worker.asleep.store(True)
            is_needed = worker.mailbox.load() != IDLE or calls.load() > 0
            if not (is_needed and worker.asleep.exchange(False)):
                PyThread_acquire_lock(worker.bell, WAIT_LOCK)


def record(bint on):
    """For benchmarks: keep tasks on the caller's thread. Return each one's place and times."""
    global recording
    found = [(each.index, each.began, each.ended) for each in records]
    records.clear()
    recording = on
    return found


cdef bint serve(Worker* worker) noexcept nogil:
    """Return True on a call, or False once there has been nothing to do for a while."""
    cdef int64_t deadline = nanoseconds() + PATIENCE
    cdef size_t mail
    cdef Py_ssize_t waiting, spins = 0
    while True:
        mail, waiting = worker.mailbox.load(), calls.load()
        if mail != IDLE:
            if worker.mailbox.compare_exchange_strong(mail, mail + 1):
                work(<Job*>mail, (<Job*>mail).seated.fetch_add(1))
                worker.mailbox.store(IDLE)
            deadline = nanoseconds() + PATIENCE
        elif waiting > 0 and worker.mailbox.compare_exchange_strong(mail, AWAY):
            if calls.compare_exchange_strong(waiting, waiting - 1):
                return True
            worker.mailbox.store(IDLE)
        elif pause(&spins) and nanoseconds() > deadline:
            return False


cdef inline bint pause(Py_ssize_t* spins) noexcept nogil:
    spin_hint()
    spins[0] += 1
    if spins[0] % SPINS == 0:
        give_way()
    return spins[0] % SPINS == 0


cdef inline bint wake(Worker* worker) noexcept nogil:
    cdef bint was_asleep = worker.asleep.load() and worker.asleep.exchange(False)
    if was_asleep:
        PyThread_release_lock(worker.bell)
    return was_asleep


cdef void work(Job* job, Py_ssize_t seat) noexcept nogil:
    """Take the seat's own run of tasks, whose rows its cache may hold, and then others'."""
    cdef Py_ssize_t seats = job.split.threads, size = job.split.size, turn, other, first, end, i
    cdef int64_t began
    for turn in range(seats):
        other = (seat + turn) % seats
        first, end = other * job.count // seats, (other + 1) * job.count // seats
        while first + job.claimed[other].value.load() < end and not job.error.load():
            i = first + job.claimed[other].value.fetch_add(1)
            if i >= end:
                break
            began = nanoseconds() if recording else 0
            if job.task(job.context, i * size, min((i + 1) * size, job.split.n)) < 0:
                keep_error(job)
            elif seat == 0 and job.split.is_long and (<UncheckedTask>check_signals)(NULL, 0, 0):
                keep_error(job)
            if recording:
                records.push_back(Record(i, began, nanoseconds()))


cdef int check_signals(void* _context, Py_ssize_t _start, Py_ssize_t _stop) except -1 with gil:
    return PyErr_CheckSignals()


cdef void keep_error(Job* job) noexcept with gil:
    cdef PyObject* error = PyErr_GetRaisedException()
    cdef size_t none = 0
    if not job.error.compare_exchange_strong(none, <size_t>error):
        Py_DECREF(<object>error)


cdef int run_tasks(Task task, void* context, Split split) except -1 nogil:
    cdef Job job
    cdef Worker* invited[MOST_WORKERS]
    cdef Py_ssize_t i, count = 0, spins = 0
    cdef size_t mail
    job.task, job.context, job.count = <UncheckedTask>task, context, (split.n - 1) // split.size + 1
    split.threads = min(split.threads, job.count, 1 if recording else enrolled.load() + 1)
    job.split = split
    job.error.store(0)
    job.seated.store(1)
    for i in range(split.threads):
        job.claimed[i].value.store(0)
    for i in range(enrolled.load()):
        if count == split.threads - 1:
            break
        mail = IDLE
        if split.wakes or not workers[i].asleep.load():
            if workers[i].mailbox.compare_exchange_strong(mail, <size_t>&job):
                wake(workers + i)
                invited[count], count = workers + i, count + 1
    work(&job, 0)
    for i in range(count):
        mail = <size_t>&job
        if not invited[i].mailbox.compare_exchange_strong(mail, IDLE):
            while invited[i].mailbox.load() == <size_t>&job + 1:
                pause(&spins)
    if job.error.load():
        with gil:
            error = <object><PyObject*>job.error.load()
            Py_DECREF(error)
            raise error
    return 0
