/* SPDX-License-Identifier: MIT */
/*
 * The thread pool.
 *
 * Loops push jobs on a lock-free stack and get them back through their mailboxes, so the lock is
 * contended by workers alone. One worker at a time is being woken, and a worker that leaves jobs
 * behind it wakes the next. A burst therefore costs its submitter one system call, yet no job waits
 * while a thread sleeps.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "internal.h"
#include "journal.h"

#define DEFAULT_THREADS 4
#define MAX_THREADS     1024
#define CACHE_LINE      64

static struct {
    _Alignas(CACHE_LINE) struct loop_list *submitted;
    bool started;
    bool can_wake; /* sleepers && !waking, for reading without the lock */

    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    struct loop_list queue;
    struct loop_list held_back; /* slow jobs whose turn came while their share was in use */
    unsigned slow_vacancies;
    unsigned sleepers;
    bool waking;
    sem_t alarm;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct loop_job *job_of(struct loop_list *link)
{
    return container_of(link, struct loop_job, mail.link);
}

static uint64_t journal_stamp(void)
{
    return PROBE_ENABLED(journal) ? clock_ns() : 0;
}

/* The functions from here to run_job() are called with the lock held. */

static void set_sleepers(unsigned sleepers, bool waking)
{
    pool.sleepers = sleepers;
    pool.waking = waking;
    __atomic_store_n(&pool.can_wake, sleepers && !waking, __ATOMIC_SEQ_CST);
}

/* Unlocks, first choosing a worker to wake if `wanted`, so that it does not wake to a held lock. */
static void unlock_and_wake(bool wanted)
{
    bool wake = wanted && pool.sleepers && !pool.waking;

    if (wake)
        set_sleepers(pool.sleepers - 1, true);
    pthread_mutex_unlock(&pool.lock);
    if (wake)
        sem_post(&pool.alarm);
}

static void sleep_until_woken(void)
{
    /* A submitter pushes and then reads `can_wake`. We do the reverse, so one sees the other. */
    set_sleepers(pool.sleepers + 1, pool.waking);
    if (!stack_empty(&pool.submitted)) {
        set_sleepers(pool.sleepers - 1, pool.waking);
        return;
    }
    pthread_mutex_unlock(&pool.lock);
    while (sem_wait(&pool.alarm) < 0)
        continue;
    pthread_mutex_lock(&pool.lock);
    set_sleepers(pool.sleepers, false);
}

static struct loop_job *take_job(void)
{
    struct loop_list *link;

    if (pool.slow_vacancies && (link = list_pop(&pool.held_back))) {
        pool.slow_vacancies--;
        return job_of(link);
    }
    if (list_empty(&pool.queue))
        stack_collect(&pool.submitted, &pool.queue);
    while ((link = list_pop(&pool.queue))) {
        struct loop_job *job = job_of(link);

        if (!job->slow || pool.slow_vacancies) {
            pool.slow_vacancies -= job->slow;
            return job;
        }
        list_append(&pool.held_back, link);
    }
    return NULL;
}

static void run_job(struct loop_job *job)
{
    struct loop *loop = job->request.loop;

    PROBE(pool_begin, loop, job);
    job->started_ns = journal_stamp();
    job->ops->run(job);
    job->finished_ns = journal_stamp();
    PROBE(pool_end, loop, job);
    loop__mail_post(loop, &job->mail);
}

static void *worker_main(void *unused)
{
    pthread_setname_np(pthread_self(), "loop-pool");
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        struct loop_job *job = take_job();
        bool slow;

        if (!job) {
            sleep_until_woken();
            continue;
        }
        job->queued = false;
        slow = job->slow;
        unlock_and_wake(!list_empty(&pool.queue) || !stack_empty(&pool.submitted));
        run_job(job);
        pthread_mutex_lock(&pool.lock);
        pool.slow_vacancies += slow;
    }
    return unused;
}

static int configured_threads(void)
{
    const char *text = getenv("LOOP_THREADPOOL_SIZE");
    char *end;
    long count;

    if (!text || !*text)
        return DEFAULT_THREADS;
    count = strtol(text, &end, 10);
    return *end || count < 1 || count > MAX_THREADS ? -EINVAL : (int)count;
}

/* Makes do with fewer threads than configured if the system refuses some. */
static int start_threads(void)
{
    int wanted = configured_threads();
    int count = 0;
    int error = 0;

    if (wanted < 0)
        return wanted;
    list_init(&pool.queue);
    list_init(&pool.held_back);
    sem_init(&pool.alarm, 0, 0);
    for (pthread_t thread; count < wanted; count++) {
        error = loop__thread_start(&thread, worker_main, NULL);
        if (error)
            break;
        pthread_detach(thread);
    }
    if (!count)
        return error;
    pool.slow_vacancies = (count + 1) / 2;
    __atomic_store_n(&pool.started, true, __ATOMIC_RELEASE);
    return 0;
}

static int ensure_started(void)
{
    int error = 0;

    if (__atomic_load_n(&pool.started, __ATOMIC_ACQUIRE))
        return 0;
    pthread_mutex_lock(&pool.lock);
    if (!pool.started)
        error = start_threads();
    pthread_mutex_unlock(&pool.lock);
    return error;
}

/* A forked child has none of the threads. It starts its own if it has work. */
static void forget_pool(void)
{
    pool = (typeof(pool)){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static __attribute__((constructor)) void prepare_for_forks(void)
{
    pthread_atfork(NULL, NULL, forget_pool);
}

static void journal_span(struct loop *loop, unsigned kind, uint64_t from_ns, uint64_t to_ns)
{
    if (from_ns && to_ns)
        journal_append(&loop->record, kind, to_ns - from_ns);
}

static void job_deliver(struct loop_mail *mail)
{
    struct loop_job *job = container_of(mail, struct loop_job, mail);
    struct loop *loop = job->request.loop;

    if (PROBE_ENABLED(journal) && !job->cancelled) {
        journal_span(loop, LOOP_JOURNAL_POOL_WAIT, job->submitted_ns, job->started_ns);
        journal_span(loop, LOOP_JOURNAL_POOL_RUN, job->started_ns, job->finished_ns);
    }
    job->ops->done(job, job->cancelled ? -ECANCELED : 0);
}

int loop__job_submit(struct loop *loop, struct loop_job *job, enum loop_request_type type,
                     const struct loop_job_ops *ops, bool slow)
{
    int error = ensure_started();

    if (error)
        return error;
    request_begin(loop, &job->request, type);
    loop__mail_init(&job->mail, job_deliver);
    job->ops = ops;
    job->slow = slow;
    job->queued = true;
    job->cancelled = false;
    job->submitted_ns = journal_stamp();
    PROBE(pool_submit, loop, job, slow);

    stack_push(&pool.submitted, &job->mail.link);
    if (__atomic_load_n(&pool.can_wake, __ATOMIC_SEQ_CST)) {
        pthread_mutex_lock(&pool.lock);
        unlock_and_wake(true);
    }
    return 0;
}

int loop_request_cancel(struct loop_request *request)
{
    struct loop_job *job = container_of(request, struct loop_job, request);
    bool queued;

    if (request->type != LOOP_WORK && request->type != LOOP_FS && request->type != LOOP_GETADDRINFO)
        return -EINVAL;

    pthread_mutex_lock(&pool.lock);
    queued = job->queued;
    if (queued) {
        stack_collect(&pool.submitted, &pool.queue);
        list_remove(&job->mail.link);
        job->queued = false;
    }
    unlock_and_wake(!list_empty(&pool.queue));
    if (!queued)
        return -EBUSY;

    job->cancelled = true;
    loop__mail_post(request->loop, &job->mail);
    return 0;
}
