#include "analysis/common/statistics.h"

#include "model/id_map.h"

#include <math.h>

void moments_add(moments *sample, double value)
{
    double before = value - sample->mean;
    sample->mean += before / ++sample->count;
    sample->squares += before * (value - sample->mean);
}

double moments_deviation(const moments *sample)
{
    return sample->count < 2 ? NAN : sqrt(sample->squares / (sample->count - 1));
}

double moments_standard_error(const moments *sample)
{
    return moments_deviation(sample) / sqrt(sample->count);
}

/* The 97.5th percentile of Student's t. Rounding the degrees down errs on the wide side. */
static double student_t(double degrees)
{
    static const double FEW[] = {12.706, 12.706, 4.303, 3.182, 2.776,
                                 2.571,  2.447,  2.365, 2.306, 2.262};
    size_t known = ARRAY_COUNT(FEW);
    if (degrees < (double)known) {
        return FEW[(size_t)degrees];
    }
    return 1.959964 + 2.3723 / degrees + 2.8225 / (degrees * degrees) + 2.556 / pow(degrees, 3);
}

double difference_margin(double left_error, double left_count, double right_error,
                         double right_count)
{
    double left = left_error * left_error;
    double right = right_error * right_error;
    if (left_count < 2 || right_count < 2 || !(left + right > 0)) {
        return left_count < 2 || right_count < 2 ? NAN : left + right;
    }
    double degrees = (left + right) * (left + right) /
                     (left * left / (left_count - 1) + right * right / (right_count - 1));
    return student_t(degrees >= 1 ? degrees : 1) * sqrt(left + right);
}

/* Moves the value of that rank to its place, with none larger before it and none smaller after.
 * A report does this for every series of steps, and for a million it takes a tenth of qsort()'s
 * time. */
static void select_rank(double *values, size_t count, size_t rank)
{
    uint64_t seed = count;
    for (ptrdiff_t low = 0, high = (ptrdiff_t)count - 1; low < high;) {
        seed = id_mix(seed, (uint64_t)low);
        double pivot = values[low + (ptrdiff_t)(seed % (uint64_t)(high - low + 1))];
        ptrdiff_t left = low;
        ptrdiff_t right = high;
        while (left <= right) {
            while (values[left] < pivot) {
                left++;
            }
            while (values[right] > pivot) {
                right--;
            }
            if (left <= right) {
                double moved = values[left];
                values[left++] = values[right];
                values[right--] = moved;
            }
        }
        high = right < (ptrdiff_t)rank ? high : right;
        low = right < (ptrdiff_t)rank ? (left > (ptrdiff_t)rank ? high : left) : low;
    }
}

double percentile_of(double *values, size_t count, double percent)
{
    double rank = percent / 100 * (double)(count - 1);
    size_t below = (size_t)rank;
    select_rank(values, count, below);
    double above = values[MIN_OF(below + 1, count - 1)];
    for (size_t i = below + 2; i < count; i++) {
        above = MIN_OF(above, values[i]);
    }
    return values[below] + (above - values[below]) * (rank - (double)below);
}

double three_digits(double value)
{
    double scale = 1;
    while (scale < 1e4 && fabs(value) * scale < 100) {
        scale *= 10;
    }
    return round(value * scale) / scale;
}
