// Spends its time in a method of a template in a namespace.
#include <ctime>
#include <string>

namespace physics {
template <typename Real> struct Solver {
    volatile Real sum = 0;
    __attribute__((noinline)) std::string relax(int turns, const char *label) {
        for (int i = 0; i < turns; i++) sum = sum + i; // line of relax
        return label;
    }
};
} // namespace physics

int main() {
    physics::Solver<double> solver;
    while (std::clock() < CLOCKS_PER_SEC / 5) solver.relax(500000, "x");
}
