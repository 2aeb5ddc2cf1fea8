/* The statistics behind step times and their differences. Means and variances are kept by Welford's
 * method, which needs one pass and does not lose small differences between large times. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A running mean and variance. A zeroed one is empty. */
typedef struct moments {
    double count;
    double mean;
    double squares; /* Of the differences from the mean. */
} moments;

void moments_add(moments *sample, double value);

/* These are NaN for fewer than two values. */
double moments_deviation(const moments *sample);
double moments_standard_error(const moments *sample);

/* Half the width of the 95% confidence interval of a difference of means, by Welch's method.
 * `error` is the standard error of each mean, and `count` how many values it rests on. */
double difference_margin(double left_error, double left_count, double right_error,
                         double right_count);

/* Interpolated between neighbours, as NumPy does. Reorders `values`, of which there must be some.
 */
double percentile_of(double *values, size_t count, double percent);

/* Rounds for a sentence: whole from 1,000 on, and with at most four decimals. */
double three_digits(double value);
