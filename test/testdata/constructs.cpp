// Uses OpenMP's constructs in a seeded order, and prints all that it observes. The output never depends on timing.
#include <cerrno>
#include <cfenv>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <random>
#include <stdexcept>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

extern "C" int omp_get_num_threads(), omp_get_thread_num(), omp_get_level(), omp_get_num_teams();

namespace {

long many_arguments(int threads) {
    long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10, k = 11, l = 12, m = 13, n = 14, o = 15,
         p = 16, q = 17, r = 18, s = 19, t = 20, u = 21, v = 22, w = 23, sum = 0;
    double half = 0.5;
#pragma omp parallel num_threads(threads) firstprivate(half, c) reduction(+ : sum)
    sum += (a - b + c * d - e + f * g - h + i * j - k + l * m - n + o * p - q + r * s - t + u * v - w) * half *
           omp_get_num_threads();
    return sum;
}

long loops(int threads) {
    std::vector<long> a(100), b(100), c(100);
#pragma omp parallel for schedule(dynamic, 3) num_threads(threads)
    for (int i = 5; i < 95; i += 2)
        a[i] = i;
#pragma omp parallel for schedule(monotonic : guided, 2) num_threads(threads)
    for (int i = 99; i > 0; i -= 3)
        b[i] = a[i] + 1;
#pragma omp parallel for schedule(runtime) num_threads(threads)
    for (int i = 0; i < 100; i++)
        c[i] = b[i] * i;
    long hash = 0;
#pragma omp parallel for ordered num_threads(threads)
    for (int i = 0; i < 100; i++) {
#pragma omp ordered
        hash = (hash * 31 + c[i]) % 1000003;
    }
    return hash;
}

long sections(int threads) {
    long first = 0, second = 0, sum = 0;
#pragma omp parallel sections num_threads(threads)
    {
#pragma omp section
        first = 3;
#pragma omp section
        second = 4;
    }
#pragma omp parallel num_threads(threads)
    {
        long copied;
#pragma omp single copyprivate(copied)
        copied = first * second;
#pragma omp for reduction(+ : sum)
        for (int i = 0; i < 20; i++)
            sum += copied;
    }
    return sum;
}

long fibonacci(int n) {
    long a = n, b = 0;
    if (n >= 2) {
#pragma omp task shared(a) if (n > 3)
        a = fibonacci(n - 1);
#pragma omp task shared(b) untied
        b = fibonacci(n - 2);
#pragma omp taskwait
    }
    return a + b;
}

long tasks(int threads) {
    long result = 0, sum = 0;
    std::vector<long> squares(50), copied{1, 2, 3};
#pragma omp parallel num_threads(threads)
#pragma omp single
    {
#pragma omp task depend(out : result)
        result = fibonacci(9);
#pragma omp task depend(inout : result) firstprivate(copied)
        result *= copied[2];
#pragma omp taskloop grainsize(7) shared(squares)
        for (int i = 3; i < 50; i += 2)
            squares[i] = i * i;
    }
#pragma omp parallel num_threads(threads) reduction(task, + : sum)
    {
#pragma omp task in_reduction(+ : sum)
        sum += squares[7];
    }
    return result + sum + squares[49];
}

long cancelled(int threads) {
    long after = 0;
#pragma omp parallel num_threads(threads)
    {
#pragma omp cancel parallel if (omp_get_thread_num() == 0)
#pragma omp barrier
#pragma omp atomic
        after++;
    }
    return after;
}

long caught(int threads) {
    long count = 0;
#pragma omp parallel num_threads(threads) reduction(+ : count)
    try {
        throw std::runtime_error("in a region");
    } catch (const std::exception &) {
        count++;
    }
    return count;
}

long nested(int threads) {
    long levels = 0;
#pragma omp parallel num_threads(2) reduction(+ : levels)
#pragma omp parallel num_threads(2) if (threads > 1) reduction(+ : levels)
    {
#pragma omp barrier
        levels += omp_get_level();
    }
    return levels;
}

long league(int threads) {
    long sum = 0;
#pragma omp teams distribute parallel for num_teams(2) thread_limit(threads) reduction(+ : sum)
    for (int i = 0; i < 40; i++)
        sum += i * threads;
    return sum;
}

// The thread stays, since LLVM's runtime may crash once one that began regions has ended.
std::future<long> on_another_thread(long (*construct)(int)) {
    std::promise<long> sum;
    std::future<long> result = sum.get_future();
    std::thread([construct, sum = std::move(sum)]() mutable {
        long so_far = 0;
        for (int i = 0; i < 20; i++)
            so_far += construct(3);
        sum.set_value(so_far);
        for (;;)
            pause();
    }).detach();
    return result;
}

long state_is_kept(int) {
    std::feclearexcept(FE_ALL_EXCEPT);
    int seen = 0;
#pragma omp parallel num_threads(1)
    {
        errno = EDOM;
#pragma omp barrier
        seen = errno;
    }
    return seen * 100 + std::fetestexcept(FE_ALL_EXCEPT);
}

// libgomp's child has no threads but the one that forked.
long forked(int) {
    std::fflush(stdout);
    int status = -1;
    if (pid_t child = fork())
        waitpid(child, &status, 0);
    else
        _exit(many_arguments(1) % 100);
    return status;
}

}

int main(int, char **argv) {
    std::vector<long (*)(int)> constructs{many_arguments, loops,  sections, tasks,         cancelled,
                                          caught,         nested, league,   state_is_kept, forked};
    std::mt19937 random(std::atoi(argv[1]));
    for (int step = 0; step < 200; step++) {
        int index = random() % constructs.size(), threads = 1 + random() % 6;
        std::printf("%d on %d: %ld\n", index, threads, constructs[index](threads));
    }
    std::future<long> first = on_another_thread(loops), second = on_another_thread(loops), third = on_another_thread(sections);
    std::printf("side by side: %ld\n", first.get() + second.get() + third.get());
    std::fflush(stdout);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1)
        _exit(7);
}
