#include "cloud/jwt.h"

#include "base/clock.h"
#include "cloud/encoding.h"
#include "cloud/shared_library.h"
#include "wire/json_tree.h"
#include "wire/json_writer.h"

#include <openssl/evp.h>
#include <openssl/pem.h>

#define CRYPTO_FUNCTIONS(X)                                                                        \
    X(BIO_new_mem_buf)                                                                             \
    X(BIO_free)                                                                                    \
    X(PEM_read_bio_PrivateKey)                                                                     \
    X(EVP_PKEY_free)                                                                               \
    X(EVP_MD_CTX_new)                                                                              \
    X(EVP_MD_CTX_free)                                                                             \
    X(EVP_sha256)                                                                                  \
    X(EVP_DigestSignInit)                                                                          \
    X(EVP_DigestSign)

/* Appends ".<signature>" to the text that it signs. */
static stepscope_status sign(const char *pem, buffer *text, stepscope_error *error)
{
    static const char *const functions[] = {CRYPTO_FUNCTIONS(SHARED_FUNCTION_NAME) NULL};
    struct {
        CRYPTO_FUNCTIONS(SHARED_FUNCTION_MEMBER)
    } crypto;
    TRY(shared_library_load(LIBCRYPTO_FILES, functions, &crypto, error));

    unsigned char signature[1024];
    size_t size = sizeof signature;
    char no_password[] = ""; /* Or OpenSSL would ask for one on the terminal. */
    BIO *source = crypto.BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key =
        source == NULL ? NULL : crypto.PEM_read_bio_PrivateKey(source, NULL, NULL, no_password);
    EVP_MD_CTX *context = crypto.EVP_MD_CTX_new();
    bool is_signed =
        key != NULL && context != NULL &&
        crypto.EVP_DigestSignInit(context, NULL, crypto.EVP_sha256(), NULL, key) == 1 &&
        crypto.EVP_DigestSign(context, signature, &size, (const unsigned char *)text->data,
                              text->size) == 1;
    crypto.EVP_MD_CTX_free(context);
    crypto.EVP_PKEY_free(key);
    crypto.BIO_free(source);
    if (!is_signed) {
        return error_set(error, STEPSCOPE_BAD_DATA, "private_key is not an RSA key in PEM form");
    }
    buffer_append_char(text, '.');
    base64_append(text, (span){(const char *)signature, size}, BASE64_FOR_URLS);
    return STEPSCOPE_OK;
}

static void append_part(buffer *text, buffer *part)
{
    base64_append(text, buffer_span(part), BASE64_FOR_URLS);
    text->failed |= part->failed;
    buffer_release(part);
}

stepscope_status jwt_append_assertion(const json_t *key_file, buffer *out, stepscope_error *error)
{
    buffer text = {0};
    buffer part = {0};
    json_writer json = {.out = &part};
    json_begin_object(&json, NULL);
    json_write_text(&json, "alg", "RS256");
    json_write_text(&json, "typ", "JWT");
    json_write_text(&json, "kid", json_member_text(key_file, "private_key_id"));
    json_end_object(&json);
    append_part(&text, &part);
    buffer_append_char(&text, '.');

    int64_t now_s = clock_unix_ns() / NS_PER_SECOND;
    json = (json_writer){.out = &part};
    json_begin_object(&json, NULL);
    json_write_text(&json, "iss", json_member_text(key_file, "client_email"));
    json_write_text(&json, "scope", "https://www.googleapis.com/auth/cloud-platform");
    json_write_text(&json, "aud", "https://oauth2.googleapis.com/token");
    json_write_int(&json, "iat", now_s);
    json_write_int(&json, "exp", now_s + 3600);
    json_end_object(&json);
    append_part(&text, &part);

    stepscope_status status = sign(json_member_text(key_file, "private_key"), &text, error);
    buffer_append(out, buffer_text(&text), text.size);
    out->failed |= text.failed;
    buffer_release(&text);
    return status == STEPSCOPE_OK ? buffer_status(out, error) : status;
}
