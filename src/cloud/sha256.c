#include "cloud/sha256.h"

#include "cloud/shared_library.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <pthread.h>
#include <stdio.h>

#define CRYPTO_FUNCTIONS(X)                                                                        \
    X(EVP_MD_CTX_new)                                                                              \
    X(EVP_MD_CTX_free)                                                                             \
    X(EVP_sha256)                                                                                  \
    X(EVP_DigestInit_ex)                                                                           \
    X(EVP_DigestUpdate)                                                                            \
    X(EVP_DigestFinal_ex)                                                                          \
    X(HMAC)

static struct {
    CRYPTO_FUNCTIONS(SHARED_FUNCTION_MEMBER)
} crypto;

static stepscope_error load_error;

static void load_once(void)
{
    static const char *const functions[] = {CRYPTO_FUNCTIONS(SHARED_FUNCTION_NAME) NULL};
    (void)shared_library_load(LIBCRYPTO_FILES, functions, &crypto, &load_error);
}

static stepscope_status load(stepscope_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    return load_error.status == STEPSCOPE_OK
               ? STEPSCOPE_OK
               : error_set(error, STEPSCOPE_IO_ERROR, "%s", load_error.message);
}

static stepscope_status outcome(bool is_done, stepscope_error *error)
{
    return is_done ? STEPSCOPE_OK : error_set(error, STEPSCOPE_IO_ERROR, "libcrypto cannot hash");
}

static void write_hex(sha256_digest *digest)
{
    for (size_t i = 0; i < SHA256_BYTES; i++) {
        snprintf(digest->hex + 2 * i, 3, "%02x", digest->bytes[i]);
    }
}

stepscope_status sha256_add(sha256_stream *stream, span bytes, stepscope_error *error)
{
    if (stream->context == NULL) {
        TRY(load(error));
        stream->context = crypto.EVP_MD_CTX_new();
        TRY(outcome(stream->context != NULL &&
                        crypto.EVP_DigestInit_ex(stream->context, crypto.EVP_sha256(), NULL) == 1,
                    error));
    }
    return outcome(crypto.EVP_DigestUpdate(stream->context, bytes.data, bytes.size) == 1, error);
}

stepscope_status sha256_finish(sha256_stream *stream, sha256_digest *out, stepscope_error *error)
{
    TRY(sha256_add(stream, SPAN(""), error));
    TRY(outcome(crypto.EVP_DigestFinal_ex(stream->context, out->bytes, NULL) == 1, error));
    write_hex(out);
    return STEPSCOPE_OK;
}

void sha256_release(sha256_stream *stream)
{
    if (stream->context != NULL) {
        crypto.EVP_MD_CTX_free(stream->context);
    }
    stream->context = NULL;
}

stepscope_status sha256_of(span bytes, sha256_digest *out, stepscope_error *error)
{
    sha256_stream stream = {0};
    stepscope_status status = sha256_add(&stream, bytes, error);
    status = status == STEPSCOPE_OK ? sha256_finish(&stream, out, error) : status;
    sha256_release(&stream);
    return status;
}

stepscope_status sha256_hmac(span key, span bytes, sha256_digest *out, stepscope_error *error)
{
    sha256_digest digest = {0};
    TRY(load(error));
    TRY(outcome(crypto.HMAC(crypto.EVP_sha256(), key.data, (int)key.size,
                            (const unsigned char *)bytes.data, bytes.size, digest.bytes,
                            NULL) != NULL,
                error));
    write_hex(&digest);
    *out = digest;
    return STEPSCOPE_OK;
}
