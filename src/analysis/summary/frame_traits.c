#include "analysis/summary/frame_traits.h"

static const char *const LIBRARY_FOLDERS[] = {"/site-packages/",
                                              "/dist-packages/",
                                              "/lib/python3",
                                              "/lib64/python3",
                                              "/torchinductor_",
                                              "__autograph_generated_file",
                                              NULL};

/* For libraries' files. The first match wins. */
static const struct {
    const char *path;
    const char *function; /* NULL for any. */
    uint32_t traits;
} LIBRARY_FRAMES[] = {
    {"/torch/nn/modules/module.py", "_call_impl", FRAME_MODEL | FRAME_TRAINS | FRAME_FORWARD},
    {"/torch/nn/modules/module.py", NULL, 0},
    {"/torch/fx/traceback.py", "format_stack", FRAME_MODEL | FRAME_TRAINS | FRAME_ANOMALY_MODE},
    {"/torch/_tensor_str.py", NULL, FRAME_PRINTS_TENSOR},
    {"/torch/autograd/grad_mode.py", NULL, 0},
    {"/torch/autograd/", NULL, FRAME_MODEL | FRAME_TRAINS},
    {"/torch/optim/lr_scheduler.py", NULL, FRAME_MODEL},
    {"/torch/optim/", "step", FRAME_MODEL | FRAME_TRAINS | FRAME_UPDATE},
    {"/torch/optim/optimizer.py", "wrapper", FRAME_MODEL | FRAME_TRAINS | FRAME_UPDATE},
    {"/torch/optim/", NULL, FRAME_MODEL},
    {"/torch/utils/data/", NULL, FRAME_LOADER},
    {"/torch/_dynamo/eval_frame.py", NULL, 0}, /* Also wraps what is kept from the compiler. */
    {"/torch/_dynamo/", NULL, FRAME_MODEL},
    {"/torch/_inductor/", NULL, FRAME_MODEL},
    {"/torchinductor_", NULL, FRAME_MODEL | FRAME_TRAINS | FRAME_FORWARD},
    {"/torch/_functorch/", NULL, FRAME_MODEL | FRAME_TRAINS},
    {"/torch/nn/", NULL, FRAME_MODEL},
    {"/torch/_ops.py", NULL, FRAME_MODEL},
    {"/torch/amp/", NULL, FRAME_MODEL},
    {"/torch/cuda/", NULL, FRAME_MODEL},
    {"/torch/xpu/", NULL, FRAME_MODEL},
    {"/torch/distributed/checkpoint/", NULL, 0},
    {"/torch/distributed/", NULL, FRAME_MODEL},
    {"/torch_xla/", NULL, FRAME_MODEL},
    {"/jax/_src/tree", NULL, 0},
    {"/jax/", NULL, FRAME_MODEL},
    {"/jaxlib/", NULL, FRAME_MODEL},
    {"/flax/serialization.py", NULL, 0},
    {"/flax/", NULL, FRAME_MODEL},
    {"/optax/", NULL, FRAME_MODEL},
    {"/tensorflow/python/data/", NULL, FRAME_LOADER},
    {"/tensorflow/python/eager/polymorphic_function/", NULL,
     FRAME_MODEL | FRAME_TRAINS | FRAME_FORWARD},
    {"/tensorflow/python/eager/backprop.py", NULL, FRAME_MODEL | FRAME_TRAINS},
    {"/tensorflow/python/", NULL, FRAME_MODEL},
    {"/keras/src/trainers/data_adapters/", NULL, FRAME_LOADER},
    {"/keras/src/layers/layer.py", "__call__", FRAME_MODEL | FRAME_TRAINS | FRAME_FORWARD},
    {"/keras/src/backend/", "fit", 0},
    {"/keras/src/backend/", NULL, FRAME_MODEL},
    {"/threading.py", "run", 0},
    {"/threading.py", NULL, FRAME_WAIT | FRAME_HOST_LIBRARY},
    {"/queue.py", NULL, FRAME_WAIT | FRAME_HOST_LIBRARY},
    {"/selectors.py", NULL, FRAME_WAIT | FRAME_HOST_LIBRARY},
    {"/multiprocessing/", NULL, FRAME_WAIT | FRAME_HOST_LIBRARY},
    {"/concurrent/futures/", NULL, FRAME_WAIT | FRAME_HOST_LIBRARY},
    {"/socket.py", "accept", FRAME_WAIT | FRAME_HOST_LIBRARY},
    {"/contextlib.py", NULL, FRAME_CONTEXT},
};

/* Installed packages whose work is never the model's. */
static const char *const HOST_PACKAGES[] = {"/numpy/",
                                            "/scipy/",
                                            "/pandas/",
                                            "/sklearn/",
                                            "/PIL/",
                                            "/cv2/",
                                            "/matplotlib/",
                                            "/tensorboard/",
                                            "/tensorboardX/",
                                            "/wandb/",
                                            "/yaml/",
                                            "/requests/",
                                            "/urllib3/",
                                            "/mlflow/",
                                            "/tqdm/",
                                            "/rich/",
                                            "/psutil/",
                                            "/comet_ml/",
                                            "/clearml/",
                                            "/neptune/",
                                            "/pyarrow/",
                                            "/h5py/",
                                            "/fsspec/",
                                            "/botocore/",
                                            "/boto3/",
                                            "/albumentations/",
                                            "/librosa/",
                                            "/nltk/",
                                            "/sacrebleu/",
                                            "/gymnasium/",
                                            "/tiktoken/",
                                            "/sentencepiece/",
                                            "/transformers/tokenization_",
                                            NULL};

span package_folder_of(span file)
{
    static const char MARK[] = "-packages/";
    const char *mark = file.size == 0 ? NULL : memmem(file.data, file.size, MARK, strlen(MARK));
    const char *name = mark == NULL ? NULL : mark + strlen(MARK);
    const char *end =
        name == NULL ? NULL : memchr(name, '/', (size_t)(file.data + file.size - name));
    return end == NULL ? SPAN("") : (span){file.data, (size_t)(end + 1 - file.data)};
}

/* Code that was made from a string is a library's, unless it is the script itself. */
static bool is_librarys(span file, span function)
{
    if (!span_starts_with(file, "<")) {
        return span_contains_any(file, LIBRARY_FOLDERS);
    }
    return !span_is(file, "<stdin>") && !span_starts_with(file, "<ipython-input") &&
           !span_starts_with(file, "<python-input") &&
           !(span_is(file, "<string>") && !span_starts_with(function, "__"));
}

static uint32_t traits_of_library(span file, span function)
{
    for (size_t i = 0; i < ARRAY_COUNT(LIBRARY_FRAMES); i++) {
        if (span_contains(file, LIBRARY_FRAMES[i].path) &&
            (LIBRARY_FRAMES[i].function == NULL || span_is(function, LIBRARY_FRAMES[i].function))) {
            return LIBRARY_FRAMES[i].traits;
        }
    }
    bool is_standard = package_folder_of(file).size == 0 && span_contains(file, "/python3");
    return is_standard || span_contains_any(file, HOST_PACKAGES) ? FRAME_HOST_LIBRARY : 0;
}

uint32_t frame_traits_of(const frame_name *frame, span package)
{
    span function = function_plain_name(frame->function);
    bool is_in_package = package.size > 0 && span_equal(package_folder_of(frame->file), package);
    if (!is_in_package && is_librarys(frame->file, function)) {
        return traits_of_library(frame->file, function);
    }
    /* A comprehension is a line of the function around it, as it is from Python 3.12. */
    if (span_ends_with(function, "comp>") || span_is(function, "<genexpr>")) {
        return FRAME_COMPREHENSION;
    }
    bool is_callback = span_starts_with(function, "on_") &&
                       (span_ends_with(function, "_end") || span_ends_with(function, "_start") ||
                        span_ends_with(function, "_begin"));
    return FRAME_USERS | (is_callback ? FRAME_CALLBACK : 0) |
           (frame->is_generator ? FRAME_GENERATOR : 0);
}

bool frame_is_named_as_a_loader(span function)
{
    static const char WORDS[] =
        "decode download fetch load loader prefetch produce producer read reader";
    for (span words = function_plain_name(function); words.size > 0;) {
        char word[16];
        text_copy(word, sizeof word, span_take_until(&words, '_'));
        if (word[0] != '\0' && span_list_has(span_of(WORDS), ' ', word)) {
            return true;
        }
    }
    return false;
}

step_part frame_part_of(span function, span file, uint32_t traits)
{
    function = function_plain_name(function);
    if ((traits & FRAME_USERS) == 0) {
        bool fetches = span_is(function, "__next__") || span_is(function, "__iter__") ||
                       span_is(function, "fetch");
        /* A loop that takes something from a queue takes its next batch. */
        bool dequeues = span_is(function, "get") &&
                        (span_ends_with(file, "/queue.py") || span_ends_with(file, "/queues.py"));
        return ((traits & FRAME_LOADER) != 0 && fetches) || dequeues ? PART_INPUT
               : span_ends_with(file, "/torch/serialization.py") && span_is(function, "save")
                   ? PART_CHECKPOINT
                   : PART_OTHER;
    }
    step_part named = step_part_of_scope(function);
    if (named == PART_INPUT || named == PART_CHECKPOINT) {
        return named;
    }
    return (traits & FRAME_GENERATOR) != 0 || span_is(function, "__next__") ||
                   span_is(function, "__getitem__")
               ? PART_INPUT
               : PART_OTHER;
}
