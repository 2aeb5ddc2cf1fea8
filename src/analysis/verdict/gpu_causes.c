#include "analysis/verdict/gpu_causes.h"

#include "analysis/common/gpu_totals.h"
#include "analysis/verdict/balance.h"

/* A second's worth. The driver's own means lag by about as much. */
enum { LEAST_SAMPLES = 4 };

/* Kernels that are bound by memory leave the FP32 units below this, and matrix products keep them
 * about that busy. The tensor cores do those products at least so many times faster. */
#define LEAST_FP32_PERCENT 30
#define PRODUCTS_FP32_PERCENT 75
#define TENSOR_SPEEDUP 8

/* Kernels that follow one another keep about this many multiprocessors at work. */
#define BUSY_SM_PERCENT 90

/* Waits for the device, copies and allocations starve it too, and only a trace tells them from
 * launching. They seldom take this share of a step. */
#define STARVED_SHARE 0.6
#define COPYING_BYTES_PER_SECOND 2e9

/* Utilisation overstates over a few seconds, and small kernels leave multiprocessors idle. So only
 * what both call idle is. */
static double busy_share(const gpu_totals *card)
{
    return fmin(fmax(card->mean[GPU_UTILIZATION], card->mean[GPU_SM]) / 100, 1);
}

static bool is_measured(const gpu_totals *card)
{
    return card->samples >= LEAST_SAMPLES &&
           (card->mean[GPU_UTILIZATION] >= 0 || card->mean[GPU_SM] >= 0);
}

/* A process may have a context on a card that it does not use. `samples` is 0 if there is none. */
static gpu_totals busiest_card(const host_periods *one)
{
    gpu_totals cards[GPU_MAX_CARDS];
    size_t count = gpu_totals_of(one->view->summary, cards);
    gpu_totals busiest = {0};
    for (size_t i = 0; i < count; i++) {
        if (is_measured(&cards[i]) &&
            (busiest.samples == 0 || busy_share(&cards[i]) > busy_share(&busiest))) {
            busiest = cards[i];
        }
    }
    return busiest;
}

static bool lacks_kernels(const host_periods *one)
{
    return one->balance.basis != LEDGER_OF_KERNELS;
}

/* The counters are the whole card's, so its work may be a neighbour's. */
static bool is_alone(const gpu_totals *card)
{
    return card->samples > 0 && !(card->most[GPU_OTHER_PROCESSES] > 0);
}

/* A collective that waits for a peer is utilisation too, but on few multiprocessors. */
double gpu_busy_ps(const verdict_search *search, const host_periods *one)
{
    gpu_totals card = busiest_card(one);
    bool may_wait =
        search->hosts.count > 1 || (search->measured_parts & 1U << PART_COMMUNICATION) != 0;
    if (!lacks_kernels(one) || !is_alone(&card) || (may_wait && isnan(card.mean[GPU_SM]))) {
        return 0;
    }
    return fmin(busy_share(&card), card.mean[GPU_SM] / BUSY_SM_PERCENT) * one->balance.pace_ps;
}

double gpu_idle_ps(const host_periods *one)
{
    gpu_totals card = busiest_card(one);
    return lacks_kernels(one) && card.samples > 0 ? (1 - busy_share(&card)) * one->balance.pace_ps
                                                  : 0;
}

bool gpu_is_kept_busy(const verdict_search *search, const host_periods *one)
{
    return gpu_busy_ps(search, one) > (1 - LOSS_SHARE) * one->balance.pace_ps;
}

static void name_card(finding *found, const host_periods *one, const gpu_totals *card)
{
    span name = gpu_card_name(one->view->summary, card->number);
    finding_write(found->evidence, "On %.100s, GPU %d%s%.*s%s", one->view->name, card->number,
                  name.size > 0 ? " (" : "", NAME_PRINT(name), name.size > 0 ? ")" : "");
}

static double precision_cost(verdict_search *search, const host_periods *one, const finding *found)
{
    (void)search;
    (void)found;
    gpu_totals card = busiest_card(one);
    double fp32 = card.mean[GPU_FP32];
    if (!lacks_kernels(one) || !is_alone(&card) || !(fp32 >= LEAST_FP32_PERCENT) ||
        !(card.mean[GPU_TENSOR] < fp32 / 4)) {
        return 0;
    }
    double share = fmin(fp32 / PRODUCTS_FP32_PERCENT, busy_share(&card));
    return one->balance.pace_ps * share * (1 - 1.0 / TENSOR_SPEEDUP);
}

bool idle_matrix_units_test(verdict_search *search, finding *found)
{
    found->prediction = PREDICTION_ESTIMATE;
    return finding_of_costliest_host(found, search, precision_cost);
}

void idle_matrix_units_evidence(verdict_search *search, finding *found)
{
    (void)search;
    gpu_totals card = busiest_card(found->subject);
    finding_write(found->summary,
                  "The device is busy in full precision, with its matrix units idle. Mending that "
                  "would save about " COST ".",
                  COST_OF(found));
    found->remedy_of = "precision";
    name_card(found, found->subject, &card);
    finding_write(found->evidence,
                  " has its FP32 units at work %.0f%% of the time, and its tensor cores %.0f%%. A "
                  "capture with ops names the kernels.",
                  card.mean[GPU_FP32], card.mean[GPU_TENSOR]);
}

/* The GPU's idle time that no wait or function of the host accounts for. */
static double unclaimed_idle_ps(const host_periods *one)
{
    const balance *sheet = &one->balance;
    double idle_ps = gpu_idle_ps(one) - one->mean.evaluation_ps;
    for (time_owner which = OWNER_COLLECTIVE; which < OWNER_SCRIPT; which++) {
        idle_ps -= sheet->owned_ps[which];
    }
    return fmax(idle_ps - sheet->blamed_ps, 0);
}

static double starved_cost(verdict_search *search, const host_periods *one, const finding *found)
{
    (void)found;
    gpu_totals card = busiest_card(one);
    double idle_ps = unclaimed_idle_ps(one);
    bool copies =
        card.mean[GPU_PCIE_SENT] + card.mean[GPU_PCIE_RECEIVED] > COPYING_BYTES_PER_SECOND;
    return search->straggler == NULL && !copies && idle_ps > STARVED_SHARE * one->balance.pace_ps
               ? idle_ps
               : 0;
}

bool starved_test(verdict_search *search, finding *found)
{
    found->prediction = PREDICTION_NONE;
    return finding_of_costliest_host(found, search, starved_cost);
}

static void describe_load(finding *found, const host_periods *one)
{
    gpu_totals card = busiest_card(one);
    name_card(found, one, &card);
    finding_write(found->evidence,
                  " is busy %.0f%% of the time at most. A capture with ops tells launching from "
                  "waits for the device, copies and allocations.",
                  100 * busy_share(&card));
}

void starved_evidence(verdict_search *search, finding *found)
{
    (void)search;
    finding_write(found->summary, "The device waits for the host to give it work: " COST ".",
                  COST_OF(found));
    describe_load(found, found->subject);
}

bool describe_idle_gpu(const verdict_search *search, finding *found)
{
    for (size_t i = 0; i < search->hosts.count; i++) {
        const host_periods *one = &search->hosts.items[i];
        double idle_ps = unclaimed_idle_ps(one);
        if (idle_ps > LOSS_SHARE * one->balance.pace_ps) {
            finding_write(found->summary,
                          "The device is starved for " MS " a step (%.0f%% of the time), and "
                          "nothing recorded says by what.",
                          in_ms(idle_ps), 100 * idle_ps / one->balance.pace_ps);
            describe_load(found, one);
            return true;
        }
    }
    return false;
}

/* The power cap is left out, since any job that is busy enough meets it. */
static double held_share(const gpu_totals *card)
{
    return (fmax(card->mean[GPU_HOT], 0) + fmax(card->mean[GPU_BRAKED], 0)) / 100;
}

static double lost_share(const gpu_totals *card)
{
    double slowdown = 1 - ratio_of(card->mean[GPU_CLOCK], card->most[GPU_MAX_CLOCK]);
    return is_measured(card) && slowdown > 0 ? busy_share(card) * fmin(slowdown, held_share(card))
                                             : 0;
}

static gpu_totals most_throttled_card(const host_periods *one)
{
    gpu_totals cards[GPU_MAX_CARDS];
    size_t count = gpu_totals_of(one->view->summary, cards);
    gpu_totals worst = {0};
    for (size_t i = 0; i < count; i++) {
        worst = lost_share(&cards[i]) > lost_share(&worst) ? cards[i] : worst;
    }
    return worst;
}

static double throttled_cost(verdict_search *search, const host_periods *one, const finding *found)
{
    (void)search;
    (void)found;
    gpu_totals card = most_throttled_card(one);
    return lost_share(&card) * one->balance.pace_ps;
}

/* A straggler is not passed over, since this is why it is late, and has another remedy. */
bool throttled_test(verdict_search *search, finding *found)
{
    const host_periods *straggler = search->straggler;
    search->straggler = NULL;
    found->prediction = PREDICTION_ESTIMATE;
    bool is_found = finding_of_costliest_host(found, search, throttled_cost);
    search->straggler = straggler;
    return is_found;
}

void throttled_evidence(verdict_search *search, finding *found)
{
    (void)search;
    gpu_totals card = most_throttled_card(found->subject);
    bool is_hot = card.mean[GPU_HOT] >= fmax(card.mean[GPU_BRAKED], 0);
    finding_write(found->summary, "%s lowers the GPU's clock, which costs about " COST ".",
                  is_hot ? "Heat" : "The hardware's own brake", COST_OF(found));
    name_card(found, found->subject, &card);
    finding_write(found->evidence,
                  " is held back %.0f%% of the time, and runs at %.0f of %.0f MHz.",
                  100 * held_share(&card), card.mean[GPU_CLOCK], card.most[GPU_MAX_CLOCK]);
    if (is_hot && card.most[GPU_TEMPERATURE] > 0) {
        finding_write(found->evidence, " It reaches %.0f C.", card.most[GPU_TEMPERATURE]);
    }
}
