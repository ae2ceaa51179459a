#include <vector>

struct Filter {
    explicit Filter(int gain) : gain(gain) {}
    void apply(const std::vector<double> &x, std::vector<double> &y) const {
        for (unsigned i = 0; i < x.size(); i++) y[i] = gain * x[i];
    }
    int gain;
};
